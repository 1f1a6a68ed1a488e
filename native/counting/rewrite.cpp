#include "counting/rewrite.hpp"

#include <algorithm>

namespace bucketwise::counting {

bool tidy(Clause& clause) {
    std::erase(clause, NEVER);
    std::ranges::sort(clause);
    clause.erase(std::unique(clause.begin(), clause.end()), clause.end());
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
        std::ranges::sort(kept);
        kept.erase(std::unique(kept.begin(), kept.end()), kept.end());
        *clauses = std::move(kept);
    }
    std::vector<SoftClause> kept;
    for (SoftClause& clause : formula.soft)
        if (replace(clause.literals), tidy(clause.literals)) kept.push_back(std::move(clause));
    formula.soft = std::move(kept);
}

std::vector<Literal> identity(const Formula& formula) {
    std::vector<Literal> images(formula.variables());
    for (int variable = 0; variable < formula.variables(); ++variable) images[variable] = positive(variable);
    return images;
}

}  // namespace bucketwise::counting
