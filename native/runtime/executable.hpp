// A program with the loops of each step worked out. Any number of runs may share it.
#pragma once

#include "runtime/kernels.hpp"

namespace bucketwise {

struct Code {
    double seconds = 0;
    int loops = -1;              // into Executable::loops, for a large binary step
    int stretch = -1;            // that begins with this step; its seconds are the whole stretch's
    int results = 0, terms = 0;  // of a listed step or load
    bool in_lanes = false;       // as in Listed
    std::size_t listed = 0;      // where its offsets begin
};

struct Copy {
    struct Assigned {
        int variable;
        Index stride;  // in the source
    };
    Index source_entries = 1;
    ShortList<Assigned, 1> assigned;
    std::vector<Axis> axes;  // of a table that is too large to list
};

class Executable {
public:
    explicit Executable(Program program) : program(std::move(program)) {}

    // Put off until the first run, since many programs are only forecast. The caller holds the GIL.
    void prepare();

    const Program program;
    std::vector<Code> codes;   // one for each step
    std::vector<Copy> copies;  // one for each load
    std::vector<Loops> loops;
    std::vector<std::uint16_t> step_offsets;
    std::vector<Index> load_offsets;
    double seconds = 0, host_seconds = 0;

private:
    void prepare_load(const Step& step, Code& code);
    void prepare_binary(const Step& step, double terms, Code& code);
    bool prepared_ = false;
};

}  // namespace bucketwise
