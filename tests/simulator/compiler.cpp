#include "compiler.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "memory.hpp"

namespace simulator {

std::string compile(const std::string& source) {
  const std::string stem = std::filesystem::temp_directory_path() / fmt::format("infer_simulator_{}", gettid());
  std::ofstream(stem + ".cl") << source;
  const std::string command = fmt::format("'{0}/compile_to_ptx' '{1}.cl' -include '{0}/builtins.cl' > '{1}.ptx' 2>&1",
                                          INFER_SIMULATOR_FOLDER, stem);
  const int status = std::system(command.c_str());  // NOLINT(concurrency-mt-unsafe)
  std::stringstream output;
  output << std::ifstream(stem + ".ptx").rdbuf();
  for (const char* extension : {".cl", ".ptx"}) std::filesystem::remove(stem + extension);
  if (status != 0) throw Fault("{}", output.str());
  return output.str();
}

}  // namespace simulator
