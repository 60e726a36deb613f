// NCCL's functions, each of which calls its namesake in the library that is loaded at run time.
//
// All of them are in every release from 2.14 on. Releases also agree on their types: ncclConfig_t
// starts with its own size and version, and NCCL reads only as much of it as both sides know.

#include <filesystem>

#include <dlfcn.h>
#include <link.h>
#include <nccl.h>

#include "collsim/core/error.hpp"
#include "collsim/core/text.hpp"
#include "nccl/library.hpp"
#include "nccl/loading/search.hpp"

namespace collsim::replay {
namespace {

std::string how_to_get_nccl() {
  return fmt::format(
      "Give NCCL 2.14 or later with {}, or activate the Python environment that holds PyTorch",
      flag::nccl);
}

void* loaded_nccl = nullptr;

std::string loaded_file() {
  link_map* map = nullptr;
  dlinfo(loaded_nccl, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return std::filesystem::weakly_canonical(map->l_name);
}

void* nccl_function(const char* name) {
  ensure(loaded_nccl != nullptr, "NCCL is loaded before it is called");
  if (void* function = dlsym(loaded_nccl, name)) return function;
  throw RuntimeFailure(
      fmt::format("{} has no {}. {}", printable(loaded_file()), name, how_to_get_nccl()));
}

template <auto Function, typename... Arguments>
auto call_loaded(const char* name, Arguments... arguments) {
  static const auto function = reinterpret_cast<decltype(Function)>(nccl_function(name));
  return function(arguments...);
}

}  // namespace

std::string load_nccl() {
  const std::string file = find_nccl();
  loaded_nccl = dlopen(file.c_str(), RTLD_NOW);
  if (loaded_nccl == nullptr) {
    throw RuntimeFailure(
        fmt::format("NCCL cannot be loaded: {}. {}", printable(dlerror()), how_to_get_nccl()));
  }
  try {
    int version = 0;
    ncclGetVersion(&version);
    if (version < NCCL_VERSION(2, 14, 0)) {
      throw RuntimeFailure(fmt::format("{} is too old, with the version code {}. {}",
                                       printable(loaded_file()), version, how_to_get_nccl()));
    }
  } catch (...) {
    loaded_nccl = nullptr;
    throw;
  }
  return loaded_file();
}

}  // namespace collsim::replay

using collsim::replay::call_loaded;
using collsim::replay::loaded_nccl;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
// A backend that failed to load NCCL still aborts, with a group of no calls.
ncclResult_t ncclGroupStart() {
  return loaded_nccl == nullptr ? ncclInvalidUsage : call_loaded<ncclGroupStart>(__func__);
}

ncclResult_t ncclGroupEnd() {
  return loaded_nccl == nullptr ? ncclInvalidUsage : call_loaded<ncclGroupEnd>(__func__);
}

ncclResult_t ncclGetVersion(int* version) {
  return call_loaded<ncclGetVersion>(__func__, version);
}

const char* ncclGetErrorString(ncclResult_t result) {
  return call_loaded<ncclGetErrorString>(__func__, result);
}

const char* ncclGetLastError(ncclComm_t comm) {
  return call_loaded<ncclGetLastError>(__func__, comm);
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return call_loaded<ncclGetUniqueId>(__func__, id);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  return call_loaded<ncclCommInitRankConfig>(__func__, comm, ranks, id, rank, config);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  return call_loaded<ncclCommGetAsyncError>(__func__, comm, state);
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  return call_loaded<ncclCommFinalize>(__func__, comm);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  return call_loaded<ncclCommDestroy>(__func__, comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  return call_loaded<ncclCommAbort>(__func__, comm);
}

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return call_loaded<ncclAllReduce>(__func__, in, out, count, type, op, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* in, void* out, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return call_loaded<ncclReduceScatter>(__func__, in, out, count, type, op, comm, stream);
}

ncclResult_t ncclReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  return call_loaded<ncclReduce>(__func__, in, out, count, type, op, root, comm, stream);
}

ncclResult_t ncclAllGather(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return call_loaded<ncclAllGather>(__func__, in, out, count, type, comm, stream);
}

ncclResult_t ncclBroadcast(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  return call_loaded<ncclBroadcast>(__func__, in, out, count, type, root, comm, stream);
}

ncclResult_t ncclSend(const void* in, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return call_loaded<ncclSend>(__func__, in, count, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void* out, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return call_loaded<ncclRecv>(__func__, out, count, type, peer, comm, stream);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
