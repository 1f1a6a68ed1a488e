#include "sat/sat.hpp"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "common/sets.hpp"

namespace bucketwise {

namespace {

constexpr std::int64_t PACED_STEPS = 5000;
constexpr std::int64_t BUILDING_STEPS = 25;  // for each variable and clause of a new solver
constexpr int REPAIR_CONFLICTS = 8;  // after these, decisions follow the conflicts rather than the broken clauses
constexpr int RESTART_UNIT = 64;     // conflicts, times the terms of Luby's sequence
constexpr int LASTING_GLUE = 2;      // a learned clause over so few levels is kept (Audemard and Simon 2009)
constexpr int MOST_DEPTH = 50;       // of the search for a literal's redundancy in a learned clause
enum Mark : char { NONE, IN_CLAUSE, IMPLIED, NEEDED };

std::int64_t luby(std::uint64_t index) {
    while (!std::has_single_bit(index + 1)) index -= std::bit_floor(index) - 1;
    return std::int64_t(index + 1) / 2;
}

}  // namespace

Sat::Sat(int variables, const std::vector<Clause>& clauses, const std::vector<Clause>& implied, Pacer& pacer)
    : pacer_(&pacer),
      binaries_(2 * variables),
      watches_(2 * variables),
      occurrences_(2 * variables),
      values_(2 * variables),
      levels_(variables),
      reasons_(variables),
      model_(variables),
      activity_(variables),
      in_focus_(variables),
      marks_(variables) {
    for (int variable = 0; variable < variables; ++variable) model_[variable] = negation(positive(variable));
    phases_ = model_;
    for (const Clause& clause : clauses) {
        given_.push_back(attach(clause, 0));
        if (clause.size() > 2)
            for (Literal literal : clause) occurrences_[literal].push_back(given_.back());
        if (clause.empty() || (clause.size() == 1 && holds(negation(clause[0])))) contradictory_ = true;
        else if (clause.size() == 1 && !holds(clause[0])) assign(clause[0], UNIT);
    }
    for (const Clause& clause : implied) attach(clause, 0);
    permanent_ = arena_.size();
    contradictory_ = contradictory_ || !propagate();
    pacer.spend(BUILDING_STEPS * std::int64_t(std::size_t(variables) + clauses.size() + implied.size()));
}

Literal Sat::add_variable() {
    const std::size_t count = model_.size() + 1;
    const Literal literal = positive(int(model_.size()));
    binaries_.resize(2 * count), watches_.resize(2 * count), occurrences_.resize(2 * count), values_.resize(2 * count);
    levels_.resize(count), reasons_.resize(count), in_focus_.resize(count), marks_.resize(count);
    model_.push_back(negation(literal)), phases_.push_back(negation(literal)), activity_.add_variable();
    return literal;
}

// It lies among the learned clauses, but its glue of 0 keeps it from being forgotten.
void Sat::add_clause(Clause clause) {
    steps_ += BUILDING_STEPS, has_model_ = false;
    if (std::ranges::any_of(clause, [&](Literal literal) { return holds(literal); })) return;
    std::erase_if(clause, [&](Literal literal) { return holds(negation(literal)); });
    if (clause.size() == 1) assign(clause[0], UNIT);
    attach(clause, 0);
    contradictory_ = contradictory_ || clause.empty() || !propagate();
}

// Steps are reported in batches, since all threads share the pacer.
void Sat::pace() {
    if (steps_ - paced_steps_ > PACED_STEPS) pacer_->spend(steps_ - std::exchange(paced_steps_, steps_));
}

// Returns the reason that the clause gives for its first literal.
Sat::Reason Sat::attach(const Clause& clause, int glue) {
    if (clause.size() < 2) return UNIT;
    if (clause.size() == 2) {
        binaries_[clause[0]].push_back(clause[1]);
        binaries_[clause[1]].push_back(clause[0]);
        return binary(clause[1]);
    }
    const Reason place = Reason(arena_.size());
    arena_.insert(arena_.end(), {int(clause.size()), glue, true});
    arena_.insert(arena_.end(), clause.begin(), clause.end());
    watch(place);
    return place;
}

void Sat::watch(Reason clause) {
    const auto all = literals(clause);
    watches_[all[0]].push_back({clause, all[1]});
    watches_[all[1]].push_back({clause, all[0]});
}

void Sat::assign(Literal literal, Reason reason) {
    values_[literal] = 1, values_[negation(literal)] = -1;
    levels_[variable_of(literal)] = level(), reasons_[variable_of(literal)] = reason;
    trail_.push_back(literal);
}

void Sat::decide(Literal literal) {
    starts_.push_back(trail_.size());
    if (values_[literal] == 0) assign(literal, DECIDED);
}

bool Sat::assume(Literal literal) {
    pace();
    decide(literal);
    if (contradictory_ || !holds(literal)) return false;
    for (const Late& late : late_) {
        if (holds(negation(late.literal))) return false;
        if (!holds(late.literal)) assign(late.literal, late.reason);
    }
    if (propagate()) return true;
    late_.push_back(learn());
    return false;
}

void Sat::fix(Literal literal) {
    late_.push_back({literal, UNIT, 0});
    for (const Late& late : std::exchange(late_, {}))
        if (!holds(late.literal)) assign(late.literal, UNIT);
    propagate();
}

void Sat::backtrack(int to) {
    if (to >= level()) return;
    const std::size_t kept = starts_[to];
    for (std::size_t at = kept; at < trail_.size(); ++at) values_[trail_[at]] = values_[negation(trail_[at])] = 0;
    for (std::size_t at = kept; focusing_ && at < trail_.size(); ++at) {
        const int variable = variable_of(trail_[at]);
        phases_[variable] = trail_[at];
        if (in_focus_[variable]) activity_.push(variable);
    }
    trail_.resize(kept);
    starts_.resize(to);
    propagated_ = kept;
    repaired_ = agreed_ = std::min(agreed_, kept);
    std::erase_if(late_, [&](const Late& late) { return late.level > to; });
}

// Two watched literals for each longer clause. Leaves a falsified clause in `conflict_` when it returns false.
bool Sat::propagate() {
    while (propagated_ < trail_.size()) {
        const Literal failed = negation(trail_[propagated_++]);
        std::vector<Watch>& watches = watches_[failed];
        steps_ += 2 + binaries_[failed].size() / 4 + watches.size();
        for (Literal other : binaries_[failed]) {
            if (values_[other] > 0) continue;
            if (values_[other] < 0) return conflict_ = {failed, other}, false;
            assign(other, binary(failed));
        }
        auto kept = watches.begin();
        for (auto next = kept, end = watches.end(); next != end;) {
            const Watch seen = *kept++ = *next++;
            if (holds(seen.blocker)) continue;
            const auto clause = literals(seen.clause);
            const Literal other = kept[-1].blocker = clause[0] ^ clause[1] ^ failed;
            if (holds(other)) continue;
            const auto free =
                std::find_if(clause.begin() + 2, clause.end(), [&](Literal l) { return values_[l] >= 0; });
            if (free != clause.end()) {
                clause[0] = other, clause[1] = *free, *free = failed;
                watches_[clause[1]].push_back(*--kept);
            } else if (values_[other] == 0) {
                assign(other, seen.clause);
            } else {
                watches.erase(kept, next);
                arena_[seen.clause + USED] = true;
                conflict_.assign(clause.begin(), clause.end());
                return false;
            }
        }
        watches.erase(kept, watches.end());
    }
    return true;
}

// The false literals of a reason. A longer clause lists the literal that it implies too.
std::span<const Literal> Sat::antecedents(Reason reason, Literal& room) {
    if (reason >= 0) return literals(reason);
    room = binary(reason);
    return {&room, reason < UNIT ? 1u : 0u};
}

// Resolves the conflict back to its first unique implication point, and keeps the clause that this gives.
Sat::Late Sat::learn() {
    learned_.assign(1, NEVER);
    Literal room;
    std::span<const Literal> clause = conflict_;
    for (std::size_t at = trail_.size(), pending = 0;;) {
        steps_ += 4 + clause.size();
        for (Literal literal : clause) {
            const int variable = variable_of(literal);
            if (marks_[variable] || levels_[variable] == 0) continue;
            marks_[variable] = IN_CLAUSE, marked_.push_back(variable);
            activity_.bump(variable);
            if (focusing_) focus_on(variable);
            if (levels_[variable] == level()) ++pending;
            else learned_.push_back(literal);
        }
        while (!marks_[variable_of(trail_[--at])]) {
        }
        learned_[0] = negation(trail_[at]);
        if (--pending == 0) break;
        const Reason reason = reasons_[variable_of(trail_[at])];
        if (reason >= 0) arena_[reason + USED] = true;
        clause = antecedents(reason, room);
    }
    const auto is_implied = [&](Literal literal) { return is_implied_by_learned(literal, 0); };
    learned_.erase(std::remove_if(learned_.begin() + 1, learned_.end(), is_implied), learned_.end());
    for (int variable : marked_) marks_[variable] = NONE;
    marked_.clear();
    activity_.decay();

    const auto level_of = [&](Literal literal) { return levels_[variable_of(literal)]; };
    std::sort(learned_.begin() + 1, learned_.end(),
              [&](Literal a, Literal b) { return std::pair(level_of(a), a) > std::pair(level_of(b), b); });
    int glue = 1;
    for (std::size_t at = 1; at < learned_.size() && level_of(learned_[at - 1]) > std::ssize(assumed_); ++at)
        glue += level_of(learned_[at]) != level_of(learned_[at - 1]);
    if (learned_.size() > 2 && (++remembered_ > most_remembered_ || learned_bytes() > most_learned_bytes_)) forget();
    return {learned_[0], attach(learned_, glue), learned_.size() > 1 ? level_of(learned_[1]) : 0};
}

bool Sat::is_implied_by_learned(Literal literal, int depth) {
    const int variable = variable_of(literal);
    if (levels_[variable] == 0) return true;
    if (depth > 0 && marks_[variable]) return marks_[variable] != NEEDED;
    if (reasons_[variable] == DECIDED || depth > MOST_DEPTH) return false;
    ++steps_;
    Literal room;
    const bool implied = std::ranges::all_of(antecedents(reasons_[variable], room), [&](Literal other) {
        return variable_of(other) == variable || is_implied_by_learned(other, depth + 1);
    });
    if (depth > 0) marks_[variable] = implied ? IMPLIED : NEEDED, marked_.push_back(variable);
    return implied;
}

// With their watches, and the room that growing vectors hold in reserve.
double Sat::learned_bytes() const {
    return 2.0 * (sizeof(int) * double(arena_.size() - permanent_) + 2 * sizeof(Watch) * double(remembered_));
}

// Drops half of the learned clauses: first those that no conflict has used of late, then those over most levels.
void Sat::forget() {
    std::vector<Reason*> held;
    for (Literal literal : trail_) held.push_back(&reasons_[variable_of(literal)]);
    for (Late& late : late_) held.push_back(&late.reason);
    std::erase_if(held, [&](const Reason* reason) { return *reason < Reason(permanent_); });

    std::vector<Reason> clauses;
    for (std::size_t at = permanent_; at < arena_.size(); at += HEADER + arena_[at]) clauses.push_back(Reason(at));
    const auto rank = [&](Reason clause) {
        return std::tuple(arena_[clause + GLUE] > LASTING_GLUE && !arena_[clause + USED], arena_[clause + GLUE],
                          -clause);
    };
    std::ranges::sort(clauses, {}, rank);
    const auto added = std::ranges::count(clauses, 0, [&](Reason clause) { return arena_[clause + GLUE]; });
    clauses.resize((clauses.size() + added) / 2);
    for (const Reason* reason : held) clauses.push_back(*reason);
    sort_unique(clauses);

    for (auto& watches : watches_)
        std::erase_if(watches, [&](Watch each) { return each.clause >= Reason(permanent_); });
    std::vector<Reason> moved;
    Reason end = Reason(permanent_);
    for (Reason clause : clauses) {
        const int length = HEADER + arena_[clause];
        if (end != clause) std::copy_n(arena_.begin() + clause, length, arena_.begin() + end);
        arena_[end + USED] = false;
        watch(end);
        moved.push_back(end);
        end += length;
    }
    arena_.resize(end);
    for (Reason* reason : held) *reason = moved[std::ranges::lower_bound(clauses, *reason) - clauses.begin()];
    remembered_ = std::ssize(clauses) - added;
    most_remembered_ = std::max(most_remembered_ + 100, remembered_ + 1000);
    // The reasons for the current assignment cannot go. Without some room above them, every conflict would come here.
    most_learned_bytes_ = std::max(most_learned_bytes_, 1.2 * learned_bytes());
}

void Sat::focus_on(int variable) {
    if (in_focus_[variable]) return;
    in_focus_[variable] = true, focus_.push_back(variable);
    activity_.push(variable);
}

// NEVER once the trail, with the old model's values for the open variables, is a model.
Literal Sat::next_decision() {
    while (!activity_.empty())
        if (const int variable = activity_.pop(); is_open(variable)) return phases_[variable];

    // Propagation has seen to the binary clauses. A longer one can break only where the trail leaves the model.
    for (; has_model_ && repaired_ < trail_.size(); ++repaired_) {
        const Literal changed = trail_[repaired_];
        if (model_has(changed)) continue;
        for (Reason clause : occurrences_[negation(changed)]) {
            ++steps_;
            Literal best = NEVER;
            for (Literal literal : literals(clause)) {
                if (values_[literal] < 0) continue;
                if (holds(literal) || model_has(literal)) {
                    best = NEVER;
                    break;
                }
                if (best == NEVER || activity(variable_of(literal)) > activity(variable_of(best))) best = literal;
            }
            if (best != NEVER) return best;
        }
    }
    return NEVER;
}

void Sat::keep_model() {
    flipped_.clear();
    for (; agreed_ < trail_.size(); ++agreed_) {
        const Literal literal = trail_[agreed_];
        if (std::exchange(model_[variable_of(literal)], literal) != literal) flipped_.push_back(variable_of(literal));
    }
    has_model_ = true;
}

// The assumptions that have made this one fail, and itself.
void Sat::find_core(Literal failed) {
    core_.assign(1, failed);
    marks_[variable_of(failed)] = levels_[variable_of(failed)] > 0;
    Literal room;
    for (std::size_t at = trail_.size(); level() > 0 && at-- > starts_[0];) {
        const int variable = variable_of(trail_[at]);
        if (!marks_[variable]) continue;
        if (reasons_[variable] == DECIDED) core_.push_back(trail_[at]);
        for (Literal other : antecedents(reasons_[variable], room))
            marks_[variable_of(other)] = levels_[variable_of(other)] > 0, ++steps_;
        marks_[variable] = NONE;
    }
}

Verdict Sat::solve_assuming(std::span<const Literal> assumed, std::int64_t most_conflicts, std::int64_t most_steps) {
    assumed_ = assumed, has_model_ = false, steps_ += std::ssize(model_), core_.clear();
    const Verdict verdict = solve(most_conflicts, most_steps);
    assumed_ = {};
    return verdict;
}

Verdict Sat::solve(std::int64_t most_conflicts, std::int64_t most_steps) {
    if (contradictory_) return Verdict::unsatisfiable;
    const int base = level();
    focusing_ = !has_model_;
    for (int variable = 0; focusing_ && variable < int(model_.size()); ++variable) focus_on(variable);

    Verdict verdict = Verdict::unknown;
    std::int64_t restarts = std::exchange(restarts_, 1), restart_at = RESTART_UNIT * luby(restarts);
    for (std::int64_t conflicts = 0, first_step = steps_; verdict == Verdict::unknown;) {
        pace();
        if (!propagate()) {
            if (level() == base) {
                if (base == 0) contradictory_ = true;
                else late_.push_back(learn());
                verdict = Verdict::unsatisfiable;
                break;
            }
            focusing_ = ++conflicts >= REPAIR_CONFLICTS || focusing_;
            const Late asserted = learn();
            backtrack(std::max(base, asserted.level));
            assign(asserted.literal, asserted.reason);
            if (asserted.level < base) late_.push_back(asserted);
        } else if (conflicts > most_conflicts) {
            break;
        } else if (conflicts >= RESTART_UNIT && steps_ - first_step > most_steps) {
            restarts_ = restarts + 1;
            break;
        } else if (conflicts >= restart_at) {
            restart_at = conflicts + RESTART_UNIT * luby(++restarts);
            backtrack(base + int(assumed_.size()));
        } else if (level() < std::ssize(assumed_)) {
            const Literal literal = assumed_[level()];
            if (holds(negation(literal))) find_core(literal), verdict = Verdict::unsatisfiable;
            else decide(literal);
        } else if (const Literal literal = next_decision(); literal != NEVER) {
            decide(literal);
        } else {
            keep_model();
            verdict = Verdict::satisfiable;
        }
    }
    focusing_ = false;
    activity_.clear_heap();
    for (int variable : focus_) in_focus_[variable] = false;
    focus_.clear();
    backtrack(base);
    return verdict;
}

bool Sat::drop_if_redundant(std::size_t index, const Clause& clause) {
    pace();
    const Reason place = given_[index];
    for (int side = 0; side < 2; ++side) {
        if (place >= 0) {
            std::erase_if(watches_[literals(place)[side]], [&](Watch each) { return each.clause == place; });
        } else {
            std::vector<Literal>& others = binaries_[clause[side]];
            others.erase(std::ranges::find(others, clause[1 - side]));
        }
        steps_ += (watches_[clause[side]].size() + binaries_[clause[side]].size()) / 4;
    }
    starts_.push_back(trail_.size());
    for (Literal literal : clause) assign(negation(literal), DECIDED);
    const bool redundant = !propagate();
    backtrack(0);
    if (!redundant) place >= 0 ? watch(place) : void(attach(clause, 0));
    return redundant;
}

}  // namespace bucketwise
