#include "inventory.h"

#include <algorithm>

namespace inventory {

std::string report(const Stock &stock, const Filter &filter) {
  std::vector<Item> items = stock.items();
  items.erase(std::remove_if(items.begin(), items.end(), std::not_fn(filter)), items.end());
  std::sort(items.begin(), items.end(),
            [](const Item &a, const Item &b) { return a.value() > b.value(); });
  std::string text;
  for (const Item &item : items)
    text += item.name + ": " + std::to_string(item.value()) + "\n";
  return text;
}

} // namespace inventory
