#include "reading/csv.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace bucketwise::reading {
namespace {

constexpr std::size_t MOST_CELL_CHARACTERS = 1 << 17;
constexpr std::uint64_t EACH_BYTE = ~std::uint64_t(0) / 255, GOLDEN = 0x9e3779b97f4a7c15;
static_assert(std::endian::native == std::endian::little);

std::uint64_t key_of(std::string_view cell) {
    std::uint64_t key = 0;
    std::copy_n(cell.data(), std::min(cell.size(), sizeof key), reinterpret_cast<char*>(&key));
    return key;
}

// Its lowest set bit lies in the first byte that is this character.
std::uint64_t matches(std::uint64_t word, char character) {
    word ^= EACH_BYTE * character;
    return (word - EACH_BYTE) & ~word & EACH_BYTE << 7;
}

bool is_too_long(std::string_view cell) {
    const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
    return cell.size() > MOST_CELL_CHARACTERS &&
           std::size_t(std::ranges::count_if(cell, starts_character)) > MOST_CELL_CHARACTERS;
}

constexpr const char* TOO_LONG = "a cell has more than 131,072 characters, which is the limit";

}  // namespace

// A short cell is its own hash, so that equal hashes need no comparison. That of a long one has its top bit set.
inline Column::Slot& Column::slot_of(std::string_view cell, std::uint64_t hash) {
    for (std::size_t at = hash * GOLDEN >> shift_;; at = (at + 1) & (slots_.size() - 1)) {
        Slot& slot = slots_[at];
        if (slot.code < 0 || (slot.hash == hash && (cell.size() < sizeof hash || values[slot.code] == cell)))
            return slot;
    }
}

inline void Column::add(std::string_view cell, std::uint64_t hash) {
    for (std::size_t at = sizeof hash; at <= cell.size(); at += sizeof hash)
        hash = (std::rotl(hash * GOLDEN, 29) ^ key_of(cell.substr(at))) | std::uint64_t(1) << 63;
    Slot& slot = slot_of(cell, hash);
    if (slot.code >= 0) codes.push_back(slot.code);
    else insert(cell, hash, slot);
}

void Column::insert(std::string_view cell, std::uint64_t hash, Slot& slot) {
    slot = {hash, int(values.size())};
    codes.push_back(slot.code), values.push_back(cell);
    if (4 * values.size() <= slots_.size()) return;
    shift_ -= 2;
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(4 * slots_.size())))
        if (old.code >= 0) slot_of(values[old.code], old.hash) = old;
}

CsvRows::CsvRows(std::string_view text, char separator, bool is_padded, int width, bool is_last)
    : columns(width + 1),
      lines{0},
      rest(text),
      at_(text.data()),
      end_(at_ + text.size()),
      separator_(separator),
      is_padded_(is_padded),
      is_last_(is_last) {
    while (at_ < end_ && read_row()) lines.push_back(line_), rest = {at_, end_};
    for (Column& column : columns) column.codes.resize(counts.size());
}

inline CsvRows::Cell CsvRows::plain_cell(const char*& at) const {
    const char* const start = at;
    for (std::uint64_t word; end_ - at >= 8; at += 8) {
        std::memcpy(&word, at, 8);
        if (const std::uint64_t ends = matches(word, separator_) | matches(word, '\n') | matches(word, '\r')) {
            const int length = std::countr_zero(ends) / 8;
            if (at == start) word &= (std::uint64_t(1) << 8 * length) - 1;
            else std::memcpy(&word, start, 8);
            return {{start, at += length}, word};
        }
    }
    while (at < end_ && *at != separator_ && *at != '\n' && *at != '\r') ++at;
    return {{start, at}, key_of({start, at})};
}

bool CsvRows::read_row() {
    const int first_line = line_, width = int(columns.size()) - 1;
    int count = 0;
    std::string further;
    const char* at = at_;
    is_loose_ = false;
    for (bool has_more = *at != '\n' && *at != '\r'; has_more; at += has_more, ++count) {
        while (is_padded_ && at < end_ && *at == ' ') ++at;
        Cell cell;
        if (at == end_ || *at != '"') cell = plain_cell(at);
        else if (Cell quoted; at_ = at, quoted_cell(quoted)) cell = quoted, at = at_;
        else return false;
        if (is_too_long(cell.text)) return fault = TOO_LONG, false;
        if (count < width) columns[count].add(cell.text, cell.key);
        else further += cell.text;
        has_more = at < end_ && *at == separator_;
    }
    at_ = at;
    for (int column = count; column < width; ++column) columns[column].add({}, 0);
    const std::uint64_t key = key_of(further);
    columns[width].add(further.empty() ? std::string_view() : rewritten_.emplace_back(std::move(further)), key);
    // A space may follow a closing quotation mark, but one that was left open must not swallow other rows.
    if (is_loose_ && line_ > first_line) return fault = "text follows a closing quotation mark", false;
    at_ += at_ < end_ && *at_ == '\r';
    at_ += at_ < end_ && *at_ == '\n';
    return counts.push_back(count), ++line_, true;
}

bool CsvRows::quoted_cell(Cell& cell) {
    const char* const start = ++at_;
    bool has_marks = false;
    for (; at_ < end_ && (*at_ != '"' || (at_ + 1 < end_ && at_[1] == '"')); ++at_) {
        if (*at_ == '"') ++at_, has_marks = true;
        else line_ += *at_ == '\r' || (*at_ == '\n' && at_[-1] != '\r');
    }
    std::string_view text(start, at_);
    const bool is_open = at_ == end_;
    const std::string_view after = is_open ? std::string_view() : plain_cell(++at_).text;
    if (has_marks || !after.empty()) {
        std::string& own = rewritten_.emplace_back();
        for (std::size_t at = 0; at < text.size(); at += 1 + (text[at] == '"')) own += text[at];
        text = own += after, is_loose_ |= !after.empty();
    }
    cell = {text, key_of(text)};
    if (is_open) fault = is_too_long(text) ? TOO_LONG : is_last_ ? "a quotation mark is never closed" : nullptr;
    return !is_open;
}

}  // namespace bucketwise::reading
