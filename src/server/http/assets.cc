#include "server/http/assets.h"

namespace upwell::server::http {

std::optional<Response> FindAsset(std::string_view path) {
  static const std::map<std::string_view, std::string> kTypes = {{".css", "text/css"},
                                                                 {".html", "text/html"},
                                                                 {".js", "text/javascript"},
                                                                 {".svg", "image/svg+xml"}};
  if (!path.starts_with('/')) return std::nullopt;
  const std::string_view name = path == "/" ? "index.html" : path.substr(1);
  const auto file = ConsoleFiles().find(name);
  if (file == ConsoleFiles().end()) return std::nullopt;
  return Response{.content_type = kTypes.at(name.substr(name.rfind('.'))) + "; charset=utf-8",
                  .body = std::string(file->second)};
}

}  // namespace upwell::server::http
