#include "collsim/replay/protocol/invitation.hpp"

#include <filesystem>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collsim/core/units.hpp"

namespace collsim::replay {
namespace {

bool is_private(int descriptor) {
  struct stat file{};
  if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode)) return false;
  // Only root can open another's private file, and NFS may give root's own to nobody.
  constexpr uid_t nobody = 65534;
  return (file.st_mode & (S_IRWXG | S_IRWXO)) == 0 &&
         (geteuid() != 0 || file.st_uid == 0 || file.st_uid == nobody);
}

/// Empty if the file is absent, or not private.
std::string private_text_of(const std::filesystem::path& path) {
  // Opening the folder makes an NFS client forget that the file was absent.
  std::error_code ignored;
  const std::filesystem::directory_iterator folder(path.parent_path(), ignored);
  const int descriptor = open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return {};
  std::string text(64 * KiB, '\0');
  const ssize_t size = is_private(descriptor) ? read(descriptor, text.data(), text.size()) : 0;
  close(descriptor);
  text.resize(std::max<ssize_t>(size, 0));
  return text;
}

}  // namespace

Invitation Invitation::parse(std::string_view text) {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos) return {};
  return {std::string(text.substr(0, end)), std::string(text.substr(end + 1))};
}

std::string Invitation::text() const {
  return address + "\n" + secret;
}

bool write_invitation(const std::string& path, const Invitation& invitation) {
  // mkostemp's file is its owner's alone from the start, unless the file system has no such modes.
  std::string draft = path + ".XXXXXX";
  const int descriptor = mkostemp(draft.data(), O_CLOEXEC);
  if (descriptor < 0) return false;
  const std::string text = invitation.text();
  const bool is_written =
      is_private(descriptor) && write(descriptor, text.data(), text.size()) == std::ssize(text);
  if (close(descriptor) == 0 && is_written && rename(draft.c_str(), path.c_str()) == 0) return true;
  unlink(draft.c_str());
  return false;
}

std::vector<Invitation> Meeting::invitations() const {
  std::vector<Invitation> found;
  for (const std::string& file : files) {
    Invitation invitation = Invitation::parse(private_text_of(file));
    if (!invitation.secret.empty()) found.push_back(std::move(invitation));
  }
  if (!given.address.empty() && (found.empty() || !given.secret.empty())) found.push_back(given);
  return found;
}

}  // namespace collsim::replay
