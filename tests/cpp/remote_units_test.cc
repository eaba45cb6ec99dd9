// How a refresh is cut into units for remote workers, and how their merges land.

#include <gtest/gtest.h>

#include <memory>
#include <vector>

#include "derived/remote/backlog.h"
#include "table/draft.h"

namespace upwell::test {
namespace {

constexpr uint32_t kSpanRows = 100;

DataFilePtr File(int64_t id, uint32_t rows) {
  return std::make_shared<const DataFile>(
      DataFile{.id = FileId{id}, .rows = rows, .group_rows = kSpanRows});
}

Overlay OverlayOf(int64_t id, uint32_t begin, uint32_t end) {
  return {Bitmap::Range(begin, end), File(id, end - begin)};
}

Backlog BacklogOf(uint32_t rows) {
  Backlog backlog;
  backlog.Fill(
      {{std::make_shared<const Fragment>(Fragment{File(1, rows)}), Bitmap::Range(0, rows)}}, {});
  return backlog;
}

// The ids of the overlays after 11 and 12 have been merged into 20, from the bottom up.
std::vector<int64_t> AfterMerging(std::vector<Overlay> overlays) {
  std::shared_ptr<FileSystem> unused = LocalFileSystem("unused");
  FileReader files(*unused);
  CellReader reader(files, {});
  auto table = std::make_shared<Snapshot>();
  table->fragments = {std::make_shared<const Fragment>(
      Fragment{.base = File(1, kSpanRows), .overlays = std::move(overlays)})};
  Draft draft(reader, table, Operation::kRefresh);
  draft.Merge({FileId{1}, {FileId{11}, FileId{12}}, OverlayOf(20, 0, 20)});
  std::vector<int64_t> ids;
  for (const Overlay& overlay : draft.current()->fragments.front()->overlays) {
    ids.push_back(Number(overlay.file->id));
  }
  return ids;
}

TEST(BacklogTest, WorkersKeepToSpansOfTheirOwnThroughRounds) {
  Backlog backlog = BacklogOf(300);
  EXPECT_EQ(backlog.Take(1, 60).positions, Bitmap::Range(0, 60));
  EXPECT_EQ(backlog.Take(2, 10).positions, Bitmap::Range(100, 110));
  backlog.Fill(backlog.Drain(), {});
  EXPECT_EQ(backlog.Take(2, 10).positions, Bitmap::Range(110, 120));
  EXPECT_EQ(backlog.Take(1, 60).positions, Bitmap::Range(60, 100) | Bitmap::Range(200, 220));
  EXPECT_EQ(backlog.rows(), 160U);
}

TEST(BacklogTest, MoreWorkersThanSpansShareThemAndTakeEachRowOnce) {
  Backlog backlog = BacklogOf(250);
  Bitmap taken;
  for (int64_t turn = 0; backlog.rows() > 0; ++turn) {
    Bitmap batch = backlog.Take(turn % 7, 9).positions;
    ASSERT_FALSE(batch.empty() || batch.Intersects(taken));
    taken |= batch;
  }
  EXPECT_EQ(taken, Bitmap::Range(0, 250));
}

TEST(OverlayMergeTest, StaysBelowWhatWasWrittenOverItSince) {
  EXPECT_EQ(AfterMerging({OverlayOf(11, 0, 10), OverlayOf(12, 10, 20), OverlayOf(13, 5, 6)}),
            (std::vector<int64_t>{20, 13}));
  EXPECT_EQ(AfterMerging({OverlayOf(11, 0, 10), OverlayOf(12, 10, 20), OverlayOf(13, 30, 40)}),
            (std::vector<int64_t>{13, 20}));
}

TEST(OverlayMergeTest, IsDroppedIfAPartHasGone) {
  EXPECT_EQ(AfterMerging({OverlayOf(11, 0, 10), OverlayOf(13, 10, 20)}),
            (std::vector<int64_t>{11, 13}));
}

}  // namespace
}  // namespace upwell::test
