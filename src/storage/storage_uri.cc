#include "storage/storage_uri.h"

#include <filesystem>
#include <set>

#include "base/text.h"
#include "base/url.h"
#include "storage/s3.h"
#include "upwell/error.h"

namespace upwell {
namespace {

// Without doubled or final slashes, or steps that go nowhere.
std::string Tidy(const std::filesystem::path& path) {
  std::string text = path.lexically_normal();
  while (text.ends_with('/')) text.pop_back();
  return text;
}

StorageUri ParseS3(const std::string& text) {
  static const std::set<std::string> kParameters = {"endpoint_override", "region", "scheme"};
  Url url = Url::Split(text);
  size_t slash = std::min(url.place.find('/'), url.place.size());
  StorageUri uri{.bucket = url.place.substr(0, slash),
                 .path = Tidy(url.place.substr(slash)),
                 .keys = url.login};
  if (uri.bucket.empty() ||
      Lower(uri.bucket).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") !=
          std::string::npos) {
    throw InvalidStatementError("An S3 URI begins with the name of a bucket: s3://bucket/prefix.");
  }
  for (const auto& [name, value] : url.parameters) {
    if (!kParameters.contains(name) || value.find('@') != std::string::npos ||
        value.find("%40") != std::string::npos) {
      throw InvalidStatementError(
          "An S3 URI takes only the parameters endpoint_override, scheme and region, with no "
          "credentials in them. Give those as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
    }
    uri.parameters[name] = value;
  }
  return uri;
}

}  // namespace

StorageUri StorageUri::Parse(const std::string& text) {
  std::string scheme = SchemeOf(text);
  if (scheme == "s3") return ParseS3(text);
  if (!scheme.empty() && scheme != "file") {
    throw InvalidStatementError(
        Concat("Storage is a directory or an s3:// URI, and not ", scheme, "://."));
  }
  std::string path = scheme.empty() ? text : text.substr(scheme.size() + 3);
  if (path.empty()) throw InvalidStatementError("The storage's path is empty.");
  return {.path = Tidy(std::filesystem::absolute(path))};
}

std::string StorageUri::Name() const { return is_s3() ? "s3://" + bucket + path : path; }

std::string StorageUri::ToString() const {
  if (!is_s3()) return path;
  return Url{"s3", "", bucket + path, {parameters.begin(), parameters.end()}}.ToString();
}

StorageUri StorageUri::Child(const std::string& name) const {
  StorageUri child = *this;
  child.path += "/" + name;
  return child;
}

StorageUri StorageUri::Parent() const {
  StorageUri parent = *this;
  parent.path = path.substr(0, path.rfind('/'));
  return parent;
}

std::shared_ptr<FileSystem> OpenStorage(const StorageUri& uri) {
  return uri.is_s3() ? S3FileSystem(uri) : LocalFileSystem(uri.path);
}

}  // namespace upwell
