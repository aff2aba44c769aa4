// Writes a database, reopens it, and checks every key.

#include "leveldb/db.h"
#include <cstdio>
#include <memory>
#include <string>

constexpr int Count = 50000;

static std::unique_ptr<leveldb::DB> open(const char *Path) {
  leveldb::Options Options;
  Options.create_if_missing = true;
  Options.write_buffer_size = 1 << 18; // Small, so that tables are merged too.
  leveldb::DB *Database = nullptr;
  leveldb::DB::Open(Options, Path, &Database);
  return std::unique_ptr<leveldb::DB>(Database);
}

static std::string valueOf(int Key) {
  return std::string(Key % 50, 'a' + Key % 26) + std::to_string(Key * 7);
}

int main(int, char **Arguments) {
  auto Database = open(Arguments[1]);
  for (int Key = 0; Key < Count; ++Key)
    Database->Put({}, std::to_string(Key), valueOf(Key));
  for (int Key = 0; Key < Count; Key += 3)
    Database->Delete({}, std::to_string(Key));
  Database.reset();

  Database = open(Arguments[1]);
  int Right = 0;
  for (int Key = 0; Key < Count; ++Key) {
    std::string Value;
    leveldb::Status Found = Database->Get({}, std::to_string(Key), &Value);
    Right += Key % 3 ? Found.ok() && Value == valueOf(Key) : Found.IsNotFound();
  }
  std::printf("%d of %d keys are right\n", Right, Count);
  return Right != Count;
}
