// Cutting the rows of a CSV text into columns, each as its distinct cells and a code for every row.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace bucketwise::reading {

class Column {
public:
    std::vector<std::string_view> values;
    std::vector<int> codes;

private:
    friend class CsvRows;
    // `key` is the cell's first eight bytes, with zeros after its end.
    void add(std::string_view cell, std::uint64_t key);

    struct Slot {
        std::uint64_t hash = 0;
        int code = -1;
    };
    void insert(std::string_view cell, std::uint64_t hash, Slot& slot);
    Slot& slot_of(std::string_view cell, std::uint64_t hash);

    std::vector<Slot> slots_ = std::vector<Slot>(64);
    int shift_ = 58;
};

// The rules are those of Python's csv module, which is strict only about a row of several lines. The text has no NUL.
class CsvRows {
public:
    // With `is_padded`, spaces before a cell are dropped. Unless the text `is_last`, it may end inside quotation marks.
    CsvRows(std::string_view text, char separator, bool is_padded, int width, bool is_last);

    std::vector<Column> columns;  // after `width` of them, one more has any further cells of a row, joined
    std::vector<int> counts;      // of each row's cells
    std::vector<int> lines;       // before each row, and then before `rest`
    std::string_view rest;        // from the row that is not finished, or that has the fault
    const char* fault = nullptr;

private:
    struct Cell {
        std::string_view text;
        std::uint64_t key;
    };
    bool read_row();
    Cell plain_cell(const char*& at) const;
    bool quoted_cell(Cell& cell);

    const char *at_, *const end_;
    const char separator_;
    const bool is_padded_, is_last_;
    int line_ = 0;
    bool is_loose_ = false;              // whether text follows a closing quotation mark in this row
    std::deque<std::string> rewritten_;  // the cells that are not in the text as they are
};

}  // namespace bucketwise::reading
