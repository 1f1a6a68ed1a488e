#include "runtime/memory.hpp"

#include <atomic>
#include <cstdlib>
#include <new>
#include <utility>

#if defined(_WIN32)
#include <windows.h>
#else
#include <sys/mman.h>
#endif

namespace bucketwise {
namespace {

constexpr std::size_t HUGE_PAGE = 2 << 20;
#if defined(__SANITIZE_ADDRESS__)
constexpr std::size_t LEAST_MAPPED = -1;  // AddressSanitizer guards only the heap
#else
constexpr std::size_t LEAST_MAPPED = 1 << 20;
#endif

// Fresh pages cost more than most steps that fill them, so the last arena of moderate size waits for the next query.
// While it waits, its first word is its size.
constexpr std::size_t MOST_SPARE = 256 << 20;
std::atomic<std::size_t*> spare{nullptr};

#if defined(_WIN32)
void* map(std::size_t bytes) { return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE); }

void shrink(std::size_t* block, std::size_t bytes) {
    VirtualFree(reinterpret_cast<char*>(block) + bytes, *block - bytes, MEM_DECOMMIT);
}

void unmap(std::size_t* block) {
    if (block) VirtualFree(block, 0, MEM_RELEASE);
}
#else
void* map(std::size_t bytes) {
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return nullptr;
#if defined(MADV_HUGEPAGE)
    madvise(pages, bytes, MADV_HUGEPAGE);
#endif
    return pages;
}

void shrink(std::size_t* block, std::size_t bytes) { munmap(reinterpret_cast<char*>(block) + bytes, *block - bytes); }

void unmap(std::size_t* block) {
    if (block) munmap(block, *block);
}
#endif

}  // namespace

Memory::Memory(std::size_t entries) : bytes_((entries * sizeof(double) + OVERREAD + 63) / 64 * 64) {
    if (bytes_ < LEAST_MAPPED) {
        data_ = static_cast<double*>(::operator new(bytes_, std::align_val_t(64)));
        return;
    }
    bytes_ = (bytes_ + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    std::size_t* block = spare.exchange(nullptr);
    if (block && *block >= bytes_) {
        if (*block > bytes_) shrink(block, bytes_);
        data_ = reinterpret_cast<double*>(block);
        return;
    }
    unmap(block);
    data_ = static_cast<double*>(map(bytes_));
    if (!data_) throw std::bad_alloc();
}

Memory::~Memory() {
    if (bytes_ < LEAST_MAPPED) {
        ::operator delete(data_, std::align_val_t(64));
        return;
    }
    std::size_t* block = new (data_) std::size_t(bytes_);
    unmap(bytes_ <= MOST_SPARE ? spare.exchange(block) : block);
}

void Memory::swap(Memory& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
}

}  // namespace bucketwise
