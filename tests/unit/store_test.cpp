#include "runtime/store/store.hpp"

#include <gtest/gtest.h>

#include <filesystem>

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

std::vector<u8> pattern(int64_t bytes) {
  std::vector<u8> data(bytes);
  for (int64_t k = 0; k < bytes; ++k) data[k] = static_cast<u8>(k % 251);
  return data;
}

TEST(Store, SpillsPastItsBudgetAndRefundsIt) {
  const auto budget = std::make_shared<Budget>(200 * KiB);
  const std::vector<u8> data = pattern(MiB + 17);
  {
    Store store;
    store.place_in({budget, std::filesystem::temp_directory_path()});
    store.add_reader();
    store.append(data);
    std::vector<u8> back(data.size() - 5);
    store.read(5, back);
    EXPECT_TRUE(std::equal(back.begin(), back.end(), data.begin() + 5));
    EXPECT_GT(budget->held(), 0);
  }
  EXPECT_LE(budget->peak(), 200 * KiB);
  EXPECT_EQ(budget->held(), 0);
}

TEST(Store, OnlyRunningReadersHoldTheWriterBack) {
  Store store;
  store.place_in({std::make_shared<Budget>(GiB), ""});
  const Store::Reader running = store.add_reader();
  store.add_reader();
  store.start(running, MiB);
  store.append(pattern(MiB));
  EXPECT_TRUE(store.full());

  store.release(running, MiB);
  EXPECT_FALSE(store.full());
  u8 second = 0;
  store.read(1, {&second, 1});
  EXPECT_EQ(second, 1);
}

}  // namespace
}  // namespace flowrun
