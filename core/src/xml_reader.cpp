#include "collsim/core/xml_reader.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"

namespace collsim {

XmlDocument::XmlDocument(const TextFile& file) : file_(file) {
  const auto result = document_.load_buffer(file.text.data(), file.text.size(), pugi::parse_default,
                                            pugi::encoding_utf8);
  if (!result) {
    throw InputError("{}", location(result.offset)
                               .prefix(fmt::format("not valid XML ({}). Is the file complete?",
                                                   result.description())));
  }
}

Location XmlDocument::location(std::ptrdiff_t offset) const {
  const auto before = std::string_view(file_.text).substr(0, std::max<std::ptrdiff_t>(offset, 0));
  return {file_.name, 1 + static_cast<int>(std::ranges::count(before, '\n'))};
}

void XmlDocument::fail(pugi::xml_node element, std::string_view message) const {
  throw InputError("{}", location(element).prefix(message));
}

int XmlDocument::count(pugi::xml_node element, const char* attribute, int least, int most) const {
  try {
    return parse_count(element.attribute(attribute).value(), attribute, least, most);
  } catch (const InputError& error) {
    fail(element, error.what());
  }
}

}  // namespace collsim
