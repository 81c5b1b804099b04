#include "base/lru_cache.h"

#include <gtest/gtest.h>

namespace costd {
namespace {

TEST(LruCache, WhatWasUsedLeastRecentlyGoes) {
  LruCache<int> cache(25'000);
  cache.Keep("a", 1, 10'000);
  cache.Keep("b", 2, 10'000);
  cache.Keep("b", 3, 10'000);
  EXPECT_EQ(cache.Find("b"), 3);
  EXPECT_EQ(cache.Find("a"), 1);
  cache.Keep("c", 4, 10'000);
  EXPECT_EQ(cache.Find("b"), std::nullopt);
  cache.Keep("c", 5, 30'000);
  EXPECT_EQ(cache.Find("c"), std::nullopt);
  EXPECT_EQ(cache.Find("a"), 1);
}

TEST(LruCache, OnlyALaterEpochEmptiesIt) {
  LruCache<int> cache(25'000);
  cache.StartEpoch(2);
  cache.Keep("a", 1, 20'000);
  cache.StartEpoch(1);
  cache.StartEpoch(2);
  EXPECT_EQ(cache.Find("a"), 1);
  cache.StartEpoch(3);
  EXPECT_EQ(cache.Find("a"), std::nullopt);
  cache.Keep("b", 2, 20'000);
  EXPECT_EQ(cache.Find("b"), 2);
}

}  // namespace
}  // namespace costd
