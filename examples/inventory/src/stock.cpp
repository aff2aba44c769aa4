#include "inventory.h"

namespace inventory {

void Stock::add(Item item) {
  auto [place, is_new] = items_.try_emplace(item.name, item);
  if (!is_new)
    place->second.count += item.count;
}

bool Stock::take(const std::string &name, long count) {
  auto place = items_.find(name);
  if (place == items_.end() || place->second.count < count)
    return false;
  if ((place->second.count -= count) == 0)
    items_.erase(place);
  return true;
}

std::optional<Item> Stock::find(const std::string &name) const {
  auto place = items_.find(name);
  return place == items_.end() ? std::nullopt : std::optional(place->second);
}

std::vector<Item> Stock::items() const {
  std::vector<Item> all;
  for (const auto &entry : items_)
    all.push_back(entry.second);
  return all;
}

} // namespace inventory
