#include "nccl/loading/search.hpp"

#include <array>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <vector>

#include <dlfcn.h>

#include "collsim/core/error.hpp"
#include "collsim/core/process.hpp"
#include "collsim/core/text.hpp"
#include "collsim/replay/protocol/launcher.hpp"

namespace collsim::replay {
namespace {

namespace fs = std::filesystem;

/// The folder may hold it, be an installation's prefix, or hold Python's packages.
std::optional<std::string> nccl_below(const fs::path& folder) {
  for (const char* below : {"", "nvidia/nccl/lib", "torch/lib", "lib", "lib64"}) {
    fs::path file = folder / below / nccl_file_name;
    if (std::error_code absent; fs::is_regular_file(file, absent)) return file;
  }
  return std::nullopt;
}

std::string named_nccl(const fs::path& path) {
  if (std::error_code absent; fs::is_regular_file(path, absent)) return fs::absolute(path);
  if (const auto file = nccl_below(fs::absolute(path))) return *file;
  throw RuntimeFailure(fmt::format("there is no {} at {}. Correct {} or COLLSIM_NCCL",
                                   nccl_file_name, printable(path.string()), flag::nccl));
}

/// Where the Python on PATH takes its packages from, and then its prefix, as conda's NCCL is there.
/// Only Python can tell, given virtual environments, shims and .pth files.
std::string python_folders() {
  return output_of({"python3", "-c", R"(import sys; print(*sys.path, sys.prefix, sep="\n"))"});
}

/// A relative folder is passed over, so that no library is loaded from wherever the user stands.
std::optional<std::string> first_nccl_below(const std::vector<std::string_view>& folders) {
  for (const fs::path folder : folders) {
    if (!folder.is_absolute()) continue;
    if (auto file = nccl_below(folder)) return file;
  }
  return std::nullopt;
}

}  // namespace

std::string find_nccl() {
  if (const std::string named = variable("COLLSIM_NCCL"); !named.empty()) return named_nccl(named);
  const bool is_preloaded = dlopen(nccl_file_name, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  if (is_preloaded) return nccl_file_name;
  if (const auto file = first_nccl_below(split(variable("LD_LIBRARY_PATH"), ":"))) return *file;
  if (const auto file = first_nccl_below({variable("NCCL_HOME")})) return *file;
  // In collsim's own wheel, this program is in collsim/libexec/collsim.
  const fs::path packages = (fs::read_symlink("/proc/self/exe") / "../../../..").lexically_normal();
  if (std::error_code absent; fs::exists(packages / "collsim/__init__.py", absent)) {
    if (const auto file = nccl_below(packages)) return *file;
  }
  if (const auto file = first_nccl_below(split(python_folders(), "\n"))) return *file;
  return first_nccl_below({COLLSIM_NCCL_PREFIX}).value_or(nccl_file_name);
}

}  // namespace collsim::replay
