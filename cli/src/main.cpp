#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <new>

#include <sys/mman.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "collsim/cli/cli.hpp"
#include "collsim/core/progress.hpp"

#ifdef MADV_HUGEPAGE
// Large simulations otherwise spend a third of their time on page faults and address translation.
void* operator new(std::size_t size) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  auto* block = static_cast<char*>(std::malloc(size > 0 ? size : 1));
  if (block == nullptr) throw std::bad_alloc();
  if (size >= 2 * huge_page) {
    const std::size_t to_first = -reinterpret_cast<std::uintptr_t>(block) % huge_page;
    madvise(block + to_first, (size - to_first) / huge_page * huge_page, MADV_HUGEPAGE);
  }
  return block;
}

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size > 0 ? size : 1);
}

void operator delete(void* block) noexcept {
  std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept {
  std::free(block);
}
#endif

int main(int argc, char** argv) {
#ifdef __GLIBC__
  // A range's simulations need the same memory again, which the kernel would clear each time.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
#endif
  // A write past a quota of file size then fails as on a full disk, and its draft is removed.
  std::signal(SIGXFSZ, SIG_IGN);
  collsim::stop_on_ctrl_c();
  return collsim::cli::run({argv + 1, argv + argc}, std::cout, std::cerr);
}
