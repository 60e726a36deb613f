#include "collsim/capture/plugins/mpi_library.hpp"

#include <cstdlib>
#include <string>
#include <vector>

#include <dlfcn.h>
#include <link.h>

#include "collsim/capture/plugins/log.hpp"

namespace collsim::capture::mpi {
namespace {

/// RTLD_NEXT would miss a library that was opened privately.
void* find_library() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* all) {
        static_cast<std::vector<std::string>*>(all)->emplace_back(object->dlpi_name);
        return 0;
      },
      &paths);
  for (const std::string& path : paths) {
    void* object = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (object == nullptr) continue;
    // Any function serves that neither this plugin nor another tool stands in for.
    void* function = dlsym(object, "PMPI_Get_version");
    dlclose(object);
    if (Dl_info home{}; function != nullptr && dladdr(function, &home) != 0) {
      return dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    }
  }
  return nullptr;
}

void* find_symbol(const char* name) {
  static void* const library = find_library();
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
