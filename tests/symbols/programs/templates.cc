// A few hundred kilobytes of deeply inlined code: regular expressions, containers and lambdas.
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <numeric>
#include <regex>
#include <sstream>
#include <unordered_map>
#include <vector>

namespace shop
{
struct Item {
	std::string name;
	double price;
	bool operator<(const Item &other) const
	{
		return price < other.price;
	}
};

template <typename Table> class Ledger
{
      public:
	void add(const Item &item)
	{
		totals[item.name].push_back(std::make_shared<Item>(item));
	}

	__attribute__((noinline)) std::string report() const
	{
		std::ostringstream text;
		for (const auto &[name, items] : totals)
			text << name << ' '
			     << std::accumulate(items.begin(), items.end(), 0.0,
						[](double sum, const auto &item) {
							return sum + item->price;
						});
		return text.str();
	}

      private:
	Table totals;
};
} // namespace shop

namespace
{
__attribute__((noinline)) std::vector<shop::Item> parse(std::istream &input)
{
	static const std::regex entry(R"((\w+)\s+(\d+(\.\d+)?))");
	std::vector<shop::Item> items;
	std::smatch match;
	for (std::string line; std::getline(input, line);)
		if (std::regex_search(line, match, entry))
			items.push_back({ match[1], std::stod(match[2]) });
	return items;
}
} // namespace

int main()
{
	using Items = std::vector<std::shared_ptr<shop::Item>>;
	auto items = parse(std::cin);
	std::sort(items.begin(), items.end());
	std::stable_sort(items.begin(), items.end(),
			 [](const auto &a, const auto &b) { return a.name < b.name; });
	shop::Ledger<std::map<std::string, Items>> sorted;
	shop::Ledger<std::unordered_map<std::string, Items>> hashed;
	std::function<void(const shop::Item &)> add = [&](const shop::Item &item) {
		sorted.add(item);
		hashed.add(item);
	};
	std::for_each(items.begin(), items.end(), add);
	std::cout << sorted.report() << hashed.report() << '\n';
}
