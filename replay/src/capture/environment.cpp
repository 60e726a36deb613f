#include "capture/environment.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/format.h>
#include <unistd.h>

#include "capture/names.hpp"
#include "collsim/core/names.hpp"
#include "collsim/core/text.hpp"

namespace collsim::capture {
namespace {

struct Plugin {
  std::string_view library;
  std::string_view needs;
};

constexpr std::array all_plugins{
    Plugin{"nccl", "the CUDA toolkit and NCCL's headers (libnccl-dev)"},
    Plugin{"mpi", "your MPI's headers and mpicc (libopenmpi-dev)"}};

std::string value_of(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::filesystem::path plugin_folder(const CaptureRequest& request) {
  if (!request.plugins.empty()) return std::filesystem::absolute(request.plugins);
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() /
         "lib/collsim";
}

bool can_preload(const std::string& path) {
  return path.find_first_of(" :") == std::string::npos;
}

/// Last, since a sanitizer's runtime must be first, and other MPI tools still reach it by PMPI.
void preload(const std::string& path, Variables& variables) {
  std::string& list = variables.try_emplace("LD_PRELOAD", value_of("LD_PRELOAD")).first->second;
  list += (list.empty() ? "" : ":") + path;
}

void add_mpi_plugin(const std::string& path, Variables& variables) {
  if (!can_preload(path)) {
    throw InputError(
        "{}: the loader cannot preload a path with a space or colon. Install collsim elsewhere, or "
        "add {} nccl",
        path, flag::library);
  }
  preload(path, variables);
}

void add_nccl_plugin(const std::string& path, Variables& variables, Warnings& warnings) {
  constexpr std::size_t longest_path_in_nccl = 255;
  if (path.size() > longest_path_in_nccl) {
    throw InputError("{}: NCCL cuts a plugin's path at {} bytes. Install collsim elsewhere", path,
                     longest_path_in_nccl);
  }
  const std::string other = value_of("NCCL_PROFILER_PLUGIN");
  if (!other.empty() && other != path && lower(other) != "none") {
    warn_once(warnings, fmt::format("NCCL runs one profiler, so {} is not loaded", quote(other)));
  }
  variables["NCCL_PROFILER_PLUGIN"] = path;
  // From 2.29.2, NCCL otherwise reports no broadcast's kernel.
  constexpr const char* merging = "NCCL_ALLGATHERV_ENABLE";
  if (value_of(merging).empty()) variables[merging] = "0";
  // Only so does the plugin learn in time that a CUDA graph is being captured.
  if (can_preload(path)) {
    preload(path, variables);
  } else {
    warn_once(warnings,
              fmt::format("{}: the loader cannot preload a path with a space or colon, so "
                          "CUDA graphs are slowed. Install collsim elsewhere",
                          path));
  }
}

}  // namespace

Variables plugin_variables(const CaptureRequest& request, Warnings& warnings) {
  const std::string wanted = folded(request.library);
  if (!wanted.empty() && std::ranges::count(all_plugins, wanted, &Plugin::library) == 0) {
    throw unknown_name("library to capture", request.library,
                       std::array{all_plugins[0].library, all_plugins[1].library});
  }
  if (request.times_graphs && wanted == "mpi") {
    throw InputError("{} is for NCCL's calls. Drop it, or {} mpi", flag::time_graphs,
                     flag::library);
  }
  Variables variables;
  std::vector<std::string> missing;
  for (const Plugin& plugin : all_plugins) {
    if (!wanted.empty() && wanted != plugin.library) continue;
    const std::string path =
        plugin_folder(request) / fmt::format("libcollsim-capture-{}.so", plugin.library);
    if (std::error_code absent; !std::filesystem::exists(path, absent)) {
      missing.push_back(fmt::format(
          "{} is missing, so calls of {} cannot be recorded. Install {}, and build collsim again",
          path, upper(plugin.library), plugin.needs));
    } else if (plugin.library == "mpi") {
      add_mpi_plugin(path, variables);
    } else {
      add_nccl_plugin(path, variables, warnings);
    }
  }
  if (variables.empty()) throw RuntimeFailure(fmt::format("{}", fmt::join(missing, "\n")));
  for (std::string& message : missing) warn_once(warnings, std::move(message));
  variables[limit_variable] = std::to_string(request.limit);
  variables[graphs_variable] = request.times_graphs ? "1" : "0";
  return variables;
}

Variables forwarding_of(const Variables& variables, std::vector<std::string>& command) {
  std::vector<std::string_view> names;
  for (const auto& [name, value] : variables) names.push_back(name);
  const auto extended = [&](const std::string& list, std::string_view separator) {
    return fmt::format("{}{}{}", list, list.empty() ? "" : separator, fmt::join(names, separator));
  };
  // Open MPI 5 reads this one.
  constexpr const char* harvested = "PMIX_MCA_pmdl_ompi_include_envars";
  const std::string patterns = value_of(harvested);
  Variables added{{harvested, extended(patterns.empty() ? "OMPI_*,OPAL_*" : patterns, ",")}};
  // Open MPI 4 refuses a job that has both its public list and -x, which feeds the internal one.
  constexpr const char* public_list = "OMPI_MCA_mca_base_env_list";
  const auto stated = std::ranges::find(command, "mca_base_env_list");
  if (command.end() - stated > 1) {
    stated[1] = extended(stated[1], ";");
  } else if (const std::string others = value_of(public_list); !others.empty()) {
    added[public_list] = extended(others, ";");
  } else {
    added["OMPI_MCA_mca_base_env_list_internal"] = extended("", ";");
  }
  return added;
}

}  // namespace collsim::capture
