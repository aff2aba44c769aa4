#include "inventory.h"

namespace inventory {

struct Journal::Entry {
  Item item;
  bool was_added;
};

Journal::Journal() = default;
Journal::~Journal() = default;

void Journal::add(Stock &stock, const Item &item) {
  stock.add(item);
  entries_.push_back(std::make_unique<Entry>(Entry{item, true}));
}

bool Journal::take(Stock &stock, const std::string &name, long count) {
  std::optional<Item> item = stock.find(name);
  if (!stock.take(name, count))
    return false;
  item->count = count;
  entries_.push_back(std::make_unique<Entry>(Entry{*item, false}));
  return true;
}

bool Journal::undo(Stock &stock) {
  if (entries_.empty())
    return false;
  const Entry &last = *entries_.back();
  if (last.was_added)
    stock.take(last.item.name, last.item.count);
  else
    stock.add(last.item);
  entries_.pop_back();
  return true;
}

} // namespace inventory
