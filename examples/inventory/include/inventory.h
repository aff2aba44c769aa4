// A small stock-keeping library: something to train on where nothing can be fetched.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace inventory {

struct Item {
  std::string name;
  std::vector<std::string> tags;
  long count = 0;
  long cents = 0;

  long value() const { return count * cents; }
};

class Stock {
public:
  void add(Item item);
  bool take(const std::string &name, long count);
  std::optional<Item> find(const std::string &name) const;
  std::vector<Item> items() const;

private:
  std::map<std::string, Item> items_;
};

class Journal {
public:
  struct Entry;
  Journal();
  ~Journal();
  void add(Stock &stock, const Item &item);
  bool take(Stock &stock, const std::string &name, long count);
  bool undo(Stock &stock);

private:
  std::vector<std::unique_ptr<Entry>> entries_;
};

using Filter = std::function<bool(const Item &)>;

std::vector<std::string> split(const std::string &text, char separator);
Stock parse(const std::string &text);
Filter compile_filter(const std::string &query);
std::string report(const Stock &stock, const Filter &filter);
std::vector<std::string> build_order(const std::multimap<std::string, std::string> &needs);

} // namespace inventory
