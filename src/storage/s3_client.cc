#include <arrow/filesystem/filesystem.h>
#include <arrow/util/config.h>
#include <arrow/util/uri.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "base/text.h"
#include "base/url.h"
#include "storage/s3.h"
#include "upwell/error.h"

namespace upwell {
namespace {

// Arrow's own copy of OpenSSL does not know where this system keeps its certificates.
std::string FindCertificates() {
  for (const char* variable : {"AWS_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (const char* file = std::getenv(variable); file != nullptr && *file != 0) return file;
  }
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return "";
}

// The AWS SDK must be shut down before its statics are destroyed, so this is set after they are
// made. A forked child has none of the threads that it would wait for.
void FinalizeAtExit() {
  static const pid_t kProcess = getpid();
  std::atexit([] {
    if (getpid() == kProcess) arrow::fs::EnsureFinalized();
  });
}

}  // namespace

std::shared_ptr<arrow::fs::FileSystem> ConnectToS3(const StorageUri& uri) {
  // It registers its scheme as it loads. An Arrow that has S3 built in has no such library.
  static const bool kIsLoaded = dlopen("libarrow_s3.so." ARROW_SO_VERSION, RTLD_NOW) != nullptr;

  Url url{"s3", "", uri.bucket, {uri.parameters.begin(), uri.parameters.end()}};
  // One PUT for a small file, where a multipart upload would take three requests.
  url.parameters.emplace_back("allow_delayed_open", "true");
  if (std::string certificates = FindCertificates(); !certificates.empty()) {
    url.parameters.emplace_back("tls_ca_file_path", arrow::util::UriEscape(certificates));
  }
  // Apart from the URI, which Arrow's errors may quote.
  arrow::fs::FileSystemFactoryOptions keys;
  if (!uri.keys.empty()) {
    size_t colon = uri.keys.find(':');
    if (colon == std::string::npos) throw InvalidStatementError("Give S3 keys as key:secret.");
    keys.emplace_back("access_key", arrow::util::UriUnescape(uri.keys.substr(0, colon)));
    keys.emplace_back("secret_key", arrow::util::UriUnescape(uri.keys.substr(colon + 1)));
  }
  auto client = arrow::fs::FileSystemFromUriAndOptions(url.ToString(), keys);
  static std::once_flag once;
  std::call_once(once, FinalizeAtExit);
  if (client.ok()) return *client;
  throw StorageError(Concat("Could not reach s3://", uri.bucket, ": ", client.status().message(),
                            kIsLoaded ? "" : " Is Arrow's library libarrow_s3 installed?"));
}

}  // namespace upwell
