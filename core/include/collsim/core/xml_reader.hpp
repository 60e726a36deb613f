#pragma once

#include <string_view>

#include <pugixml.hpp>

#include "collsim/core/error.hpp"
#include "collsim/core/files.hpp"

namespace collsim {

/// A user's XML file, which can say on which line an element stands. The file must outlive it.
class XmlDocument {
 public:
  explicit XmlDocument(const TextFile& file);

  pugi::xml_node root() const { return document_.document_element(); }
  Location location(pugi::xml_node element) const { return location(element.offset_debug()); }

  [[noreturn]] void fail(pugi::xml_node element, std::string_view message) const;

  /// A required attribute, as a whole number in [least, most].
  int count(pugi::xml_node element, const char* attribute, int least, int most) const;

 private:
  Location location(std::ptrdiff_t offset) const;

  const TextFile& file_;
  pugi::xml_document document_;
};

}  // namespace collsim
