#include "capture/plugins/loaded_library.hpp"

#include <string>
#include <vector>

#include <dlfcn.h>
#include <link.h>

namespace collsim::capture {

void* library_with(const char* function) {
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
    void* found = dlsym(object, function);
    dlclose(object);
    if (Dl_info home{}; found != nullptr && dladdr(found, &home) != 0) {
      return dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    }
  }
  return nullptr;
}

}  // namespace collsim::capture
