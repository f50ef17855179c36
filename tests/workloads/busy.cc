// busy SECONDS: containers, streams, regular expressions and exceptions.
#include <algorithm>
#include <map>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <string>

#include "burn.h"

static OWN_FRAME size_t round_of_work(const std::regex &pattern, int seed)
{
	std::map<std::string, double> values;
	for (int i = 0; i < 200; i++) {
		std::ostringstream key;
		key << "key-" << i * seed << '-' << i / 3.0;
		values[key.str()] = i;
	}
	auto matches = [&](const auto &entry) { return std::regex_search(entry.first, pattern); };
	if (seed % 8 == 0)
		throw std::runtime_error(values.begin()->first);
	return std::count_if(values.begin(), values.end(), matches);
}

int main(int argc, char **argv)
{
	const std::regex pattern("[0-9]+7-[0-9.]+$");
	size_t total = 0;
	for (int seed = 1; thread_cpu_seconds() < seconds_argument(argc, argv, 1); seed++) {
		try {
			total += round_of_work(pattern, seed % 1000);
		} catch (const std::runtime_error &) {
			total++;
		}
	}
	return total == 0;
}
