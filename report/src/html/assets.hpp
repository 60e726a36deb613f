#pragma once

#include <string_view>

namespace collsim {

/// What the build compiled into the program for pages (see cmake/page.cmake).
struct PageAssets {
  std::string_view library;  ///< Chart.js; empty if the build found none
  std::string_view licence;
  std::string_view styles;
  std::string_view scripts;
};

extern const PageAssets page_assets;

}  // namespace collsim
