// The job's own MPI library, reached by name. The plugin is preloaded into every process of a job,
// shells and launchers included, so it links no MPI. That also serves programs that load theirs
// later, as Python does.
#pragma once

#include <mpi.h>

namespace collsim::capture::mpi {

/// Ends the process if the library lacks it, as the loader would have.
void* library_symbol(const char* name);

/// Whether the job's MPI has the handles and constants of the one that the plugin was built for.
bool is_library_compatible();

}  // namespace collsim::capture::mpi

#define COLLSIM_SYMBOL(name)                                                 \
  ([] {                                                                      \
    static void* const found = collsim::capture::mpi::library_symbol(#name); \
    return found;                                                            \
  }())

/// The library's own function.
#define COLLSIM_REAL(name) reinterpret_cast<decltype(&P##name)>(COLLSIM_SYMBOL(P##name))

/// Begins a wrapper. It takes the profiling name too, since that is what Open MPI's Fortran
/// bindings call.
#define COLLSIM_WRAP(name, ...)                               \
  extern "C" [[gnu::alias("P" #name)]] int name(__VA_ARGS__); \
  extern "C" int P##name(__VA_ARGS__)

// Open MPI's predefined handles are the addresses of its variables.
#ifdef OPEN_MPI
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) static_cast<type>(COLLSIM_SYMBOL(global))
#endif
