#include "inventory.h"

#include <deque>

namespace inventory {

std::vector<std::string> build_order(const std::multimap<std::string, std::string> &needs) {
  std::map<std::string, int> missing;
  for (const auto &[product, part] : needs) {
    ++missing[product];
    missing.emplace(part, 0);
  }
  std::deque<std::string> ready;
  for (const auto &[name, count] : missing)
    if (count == 0)
      ready.push_back(name);
  std::vector<std::string> order;
  for (; !ready.empty(); ready.pop_front()) {
    order.push_back(ready.front());
    for (const auto &[product, part] : needs)
      if (part == order.back() && --missing[product] == 0)
        ready.push_back(product);
  }
  return order;
}

} // namespace inventory
