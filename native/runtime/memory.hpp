// Uninitialised, aligned memory for arenas and tiles.
#pragma once

#include <cstddef>

namespace bucketwise {

class Memory {
public:
    // In bytes. A shuffle loads a whole window, even from a table's last entry.
    static constexpr std::size_t OVERREAD = 128;

    Memory() = default;
    explicit Memory(std::size_t entries);
    Memory(Memory&& other) noexcept { swap(other); }
    Memory& operator=(Memory other) noexcept { return swap(other), *this; }
    ~Memory();

    double* data() const { return data_; }

private:
    void swap(Memory& other) noexcept;

    double* data_ = nullptr;
    std::size_t bytes_ = 0;
};

}  // namespace bucketwise
