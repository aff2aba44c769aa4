// A pen plotter: it combines and offsets outlines, and writes them as G-code.
#include "board.h"

#include <algorithm>
#include <clipper.hpp>
#include <cmath>
#include <fmt/format.h>
#include <string>

using namespace ClipperLib;

namespace {

Path square(cInt X, cInt Y, cInt Side) {
  return {{X, Y}, {X + Side, Y}, {X + Side, Y + Side}, {X, Y + Side}};
}

double area(const Paths &Outlines) {
  double Sum = 0;
  for (const Path &Outline : Outlines)
    Sum += Area(Outline);
  return Sum;
}

Paths combine(ClipType How, const Paths &Subject, const Path &Clip) {
  Clipper Engine;
  Engine.AddPaths(Subject, ptSubject, true);
  Engine.AddPath(Clip, ptClip, true);
  Paths Result;
  CHECK(Engine.Execute(How, Result, pftNonZero, pftNonZero));
  return Result;
}

Paths offset(const Path &Outline, JoinType Corners, double Distance) {
  ClipperOffset Engine;
  Engine.AddPath(Outline, Corners, etClosedPolygon);
  Paths Result;
  Engine.Execute(Result, Distance);
  return Result;
}

// Starts at the lowest corner, wherever the outline does.
std::string gcode(Path Outline) {
  auto Lower = [](IntPoint A, IntPoint B) { return A.X + A.Y < B.X + B.Y; };
  std::rotate(Outline.begin(),
              std::min_element(Outline.begin(), Outline.end(), Lower),
              Outline.end());
  std::string Text;
  for (IntPoint Point : Outline)
    Text += fmt::format("G{:02d} X{:.2f} Y{:.2f}\n", !Text.empty(),
                        Point.X / 100.0, Point.Y / 100.0);
  return Text;
}

template <typename Error, typename Action> bool throws(Action Try) {
  try {
    Try();
  } catch (const Error &) {
    return true;
  }
  return false;
}

} // namespace

void self_test() {
  Path First = square(0, 0, 1000), Second = square(500, 500, 1000);
  CHECK(area(combine(ctUnion, {First}, Second)) == 1750000);
  CHECK(area(combine(ctXor, {First}, Second)) == 1500000);
  CHECK(area(offset(First, jtMiter, 100)) == 1440000);
  CHECK(std::abs(area(offset(First, jtRound, 100)) - 1431416) < 200);

  Paths Sieve = {First};
  for (int Hole = 0; Hole < 16; ++Hole)
    Sieve = combine(ctDifference, Sieve,
                    square(100 + Hole % 4 * 200, 100 + Hole / 4 * 200, 100));
  CHECK(Sieve.size() == 17 && area(Sieve) == 840000);

  CHECK(gcode(combine(ctIntersection, {First}, Second).at(0)) ==
        "G00 X5.00 Y5.00\nG01 X10.00 Y5.00\nG01 X10.00 Y10.00\nG01 X5.00 "
        "Y10.00\n");
  CHECK(fmt::format("{:*^9}|{:#x}|{}|{:e}", "pen", 255, 0.1, 1250.0) ==
        "***pen***|0xff|0.1|1.250000e+03");

  CHECK(throws<clipperException>(
      [&] { combine(ctUnion, {First}, square(0, 0, 1LL << 62)); }));
  CHECK(throws<fmt::format_error>(
      [] { (void)fmt::format(fmt::runtime("{:d}"), "pen"); }));
}
