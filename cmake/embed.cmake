# Writes the C++ file OUTPUT, which holds each file of FOLDER. Run it with `cmake -P`.

file(GLOB names RELATIVE "${FOLDER}" "${FOLDER}/*")
foreach(name IN LISTS names)
  file(SIZE "${FOLDER}/${name}" size)
  file(READ "${FOLDER}/${name}" bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND entries "      {\"${name}\", {\"${bytes}\", ${size}}},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include \"server/http/assets.h\"

const std::map<std::string_view, std::string_view>& upwell::server::http::ConsoleFiles() {
  static const std::map<std::string_view, std::string_view> kFiles = {
${entries}  };
  return kFiles;
}
")
