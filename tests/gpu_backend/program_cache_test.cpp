#include "gpu_backend/driver/program_cache.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <fstream>
#include <random>

namespace infer {
namespace {

namespace fs = std::filesystem;

class ProgramCacheTest : public testing::Test {
 protected:
  ~ProgramCacheTest() override { fs::remove_all(folder); }

  fs::directory_iterator files() const { return fs::directory_iterator(folder / "programs"); }

  const fs::path folder = fs::temp_directory_path() / ("infer-cache-" + std::to_string(std::random_device()()));
};

TEST_F(ProgramCacheTest, IgnoresAFileThatIsCutShort) {
  const ProgramCache cache(folder);
  cache.store("key", "binary");
  ASSERT_EQ(cache.find("key"), "binary");
  EXPECT_EQ(cache.find("other key"), std::nullopt);

  const fs::path file = *files();
  for (auto size = fs::file_size(file); size-- > 0;) {
    fs::resize_file(file, size);
    ASSERT_EQ(cache.find("key"), std::nullopt) << size;
  }
}

TEST_F(ProgramCacheTest, GoesWithoutAFolderThatCannotBeMade) {
  std::ofstream(folder) << "a file";
  const ProgramCache cache(folder);
  cache.store("key", "binary");
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(ProgramCacheTest, DropsWhatWasUsedLongestAgo) {
  const std::string binary(1000, 'x');
  const ProgramCache cache(folder, 2500);
  cache.store("first", binary);
  cache.store("second", binary);
  for (const auto& file : files()) fs::last_write_time(file, file.last_write_time() - std::chrono::hours(1));

  ASSERT_TRUE(cache.find("first"));
  cache.store("third", binary);
  EXPECT_TRUE(cache.find("first"));
  EXPECT_FALSE(cache.find("second"));
  EXPECT_TRUE(cache.find("third"));
}

}  // namespace
}  // namespace infer
