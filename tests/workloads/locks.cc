// Contends for a std::mutex beside an idle std::condition_variable, and prints the time waited.
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "burn.h"

namespace
{
constexpr int nr_rounds = 100;
std::mutex contended, turns;
std::condition_variable turn_changed;
int turn;
std::chrono::nanoseconds waited;

void await_turn(int wanted)
{
	std::unique_lock<std::mutex> guard(turns);
	turn_changed.wait(guard, [=] { return turn == wanted; });
}

void pass_turn()
{
	{
		const std::lock_guard<std::mutex> guard(turns);
		turn++;
	}
	turn_changed.notify_all();
}
} // namespace

extern "C" OWN_FRAME void wait_for_lock()
{
	auto start = std::chrono::steady_clock::now();
	const std::lock_guard<std::mutex> guard(contended);
	waited += std::chrono::steady_clock::now() - start;
}

extern "C" OWN_FRAME void hold_lock()
{
	{
		const std::lock_guard<std::mutex> guard(contended);
		pass_turn();
		std::this_thread::sleep_for(std::chrono::milliseconds(4));
	}
	STAY();
}

int main()
{
	std::thread waiter([] {
		for (int round = 0; round < nr_rounds; round++) {
			await_turn(2 * round + 1);
			wait_for_lock();
			pass_turn();
		}
	});
	for (int round = 0; round < nr_rounds; round++) {
		hold_lock();
		await_turn(2 * round + 2);
	}
	waiter.join();
	printf("%ld\n", (long)waited.count());
}
