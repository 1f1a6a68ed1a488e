#include "counting/rewrite.hpp"

#include <algorithm>

#include "common/sets.hpp"

namespace bucketwise::counting {

bool tidy(Clause& clause) {
    std::erase(clause, NEVER);
    sort_unique(clause);
    const auto opposed = [](Literal one, Literal other) { return one == negation(other); };
    return clause.empty() || (clause[0] != ALWAYS && std::ranges::adjacent_find(clause, opposed) == clause.end());
}

void substitute(Formula& formula, const std::vector<Literal>& images) {
    std::vector<int> numbers(images.size());
    std::vector<char> counted, model;
    std::vector<int> origins;
    for (int variable = 0; variable < formula.variables(); ++variable) {
        numbers[variable] = int(counted.size());
        if (images[variable] != positive(variable)) continue;
        counted.push_back(formula.counted[variable]), origins.push_back(formula.origins[variable]);
        if (!formula.model.empty()) model.push_back(formula.model[variable]);
    }
    formula.counted = std::move(counted), formula.origins = std::move(origins), formula.model = std::move(model);

    const auto replace = [&](std::vector<Literal>& literals) {
        for (Literal& literal : literals) {
            if (literal >= 0) literal = images[variable_of(literal)] ^ (literal & 1);
            if (literal >= 0) literal = positive(numbers[variable_of(literal)]) ^ (literal & 1);
        }
    };
    for (std::vector<Clause>* clauses : {&formula.clauses, &formula.implied}) {
        std::vector<Clause> kept;
        for (Clause& clause : *clauses)
            if (replace(clause), tidy(clause)) kept.push_back(std::move(clause));
        sort_unique(kept);
        *clauses = std::move(kept);
    }
    std::vector<SoftClause> kept;
    for (SoftClause& clause : formula.soft)
        if (replace(clause.literals), tidy(clause.literals)) kept.push_back(std::move(clause));
    formula.soft = std::move(kept);
}

void remove_variables(Formula& formula, const std::vector<Literal>& images) {
    const auto is_removed = [&](Literal literal) { return images[variable_of(literal)] < 0; };
    std::erase_if(formula.implied, [&](const Clause& clause) { return std::ranges::any_of(clause, is_removed); });
    substitute(formula, images);
}

std::vector<Literal> identity(const Formula& formula) {
    std::vector<Literal> images(formula.variables());
    for (int variable = 0; variable < formula.variables(); ++variable) images[variable] = positive(variable);
    return images;
}

}  // namespace bucketwise::counting
