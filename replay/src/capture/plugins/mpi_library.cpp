#include "capture/plugins/mpi_library.hpp"

#include <cstdlib>
#include <string>

#include <dlfcn.h>

#include "capture/plugins/loaded_library.hpp"
#include "capture/plugins/log.hpp"

namespace collsim::capture::mpi {
namespace {

void* find_symbol(const char* name) {
  static void* const library = library_with("PMPI_Get_version");
  // A program holds its own copies of the library's variables that it names, and those count.
  if (!std::string_view(name).starts_with("PMPI_")) {
    if (void* copy = dlsym(RTLD_DEFAULT, name)) return copy;
  }
  return library == nullptr ? nullptr : dlsym(library, name);
}

}  // namespace

void* library_symbol(const char* name) {
  if (void* found = find_symbol(name)) return found;
  complain(std::string("no MPI library in this process has ") + name +
           ". Capture with --library nccl, or build collsim against the job's MPI");
  std::abort();
}

bool is_library_compatible() {
  const bool is_open_mpi = find_symbol("ompi_mpi_comm_world") != nullptr;
#ifdef OPEN_MPI
  return is_open_mpi;
#else
  return !is_open_mpi;
#endif
}

}  // namespace collsim::capture::mpi
