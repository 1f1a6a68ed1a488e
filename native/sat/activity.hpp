// How much each variable has had to do with recent conflicts (VSIDS: Moskewicz and others 2001), with a heap on it.
#pragma once

#include <vector>

namespace bucketwise {

class Activity {
public:
    explicit Activity(int variables) : scores_(variables), places_(variables, OUTSIDE) {}

    void add_variable() { scores_.push_back(0), places_.push_back(OUTSIDE); }

    // In units of one conflict that has just happened.
    double of(int variable) const { return scores_[variable] * inverse_; }

    void bump(int variable) {
        scores_[variable] += increment_;
        if (places_[variable] != OUTSIDE) rise(variable, places_[variable]);
    }

    void decay() {
        if ((increment_ /= DECAY) > 1e100) {
            for (double& score : scores_) score /= increment_;
            increment_ = 1;
        }
        inverse_ = 1 / increment_;
    }

    bool empty() const { return heap_.empty(); }

    void push(int variable) {
        if (places_[variable] != OUTSIDE) return;
        heap_.push_back(variable);
        rise(variable, int(heap_.size()) - 1);
    }

    int pop() {
        const int top = heap_[0], last = heap_.back();
        heap_.pop_back();
        places_[top] = OUTSIDE;
        if (top == last) return top;
        int place = 0;
        for (int child = 1, size = int(heap_.size()); child < size; place = child, child = 2 * child + 1) {
            child += child + 1 < size && scores_[heap_[child + 1]] > scores_[heap_[child]];
            if (scores_[heap_[child]] <= scores_[last]) break;
            put(heap_[child], place);
        }
        put(last, place);
        return top;
    }

    void clear_heap() {
        for (int variable : heap_) places_[variable] = OUTSIDE;
        heap_.clear();
    }

private:
    static constexpr int OUTSIDE = -1;
    static constexpr double DECAY = 0.95;

    void put(int variable, int place) { heap_[place] = variable, places_[variable] = place; }

    void rise(int variable, int place) {
        for (; place > 0 && scores_[heap_[(place - 1) / 2]] < scores_[variable]; place = (place - 1) / 2)
            put(heap_[(place - 1) / 2], place);
        put(variable, place);
    }

    std::vector<double> scores_;
    std::vector<int> heap_, places_;
    double increment_ = 1, inverse_ = 1;
};

}  // namespace bucketwise
