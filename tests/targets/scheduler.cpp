// A use after free on a worker thread of an optimised library. The freed entry's memory is reused
// for a name, so its pointer becomes text, and the kernel reports address 0.
#include "common.h"
#include <functional>
#include <string>
#include <sys/sdt.h>
#include <thread>
#include <vector>

namespace cluster
{
struct Job {
	char history[0x70];
	int state;
};
struct Entry {
	char key[0x28];
	Job *job;
};

static inline bool is_finished(const Job *job)
{
	return job->state > 2;
}

class Scheduler
{
	std::vector<Entry *> entries;
	char *label = nullptr;

      public:
	NOINLINE void submit()
	{
		entries.push_back(new Entry{ {}, new Job{} });
	}
	NOINLINE void cancel()
	{
		DTRACE_PROBE1(cluster, object__free, entries[0]);
		delete entries[0];
	}
	NOINLINE void relabel(const std::string &name)
	{
		DTRACE_PROBE1(cluster, relabel, name.c_str() + 0x28);
		label = (char *)memcpy(new char[sizeof(Entry)], name.data(), sizeof(Entry));
	}
	NOINLINE int count_running() const
	{
		int running = 0;
		for (const Entry *entry : entries)
			running += !is_finished(entry->job);
		return running;
	}
};

NOINLINE void drain(const std::vector<std::function<void()>> &queue)
{
	for (const auto &task : queue)
		task();
}

static void serve(int number)
{
	const std::string name = std::string(0x28, '-') + "node@192.168.0.7";
	Scheduler scheduler;

	pthread_setname_np(pthread_self(), ("worker-" + std::to_string(number)).c_str());
	if (number != 2)
		pause();
	wait_for_paused_threads(3);
	drain({ [&] { scheduler.submit(); }, [&] { scheduler.cancel(); },
		[&] { scheduler.relabel(name); }, [&] { HIDE(scheduler.count_running()); } });
}
} // namespace cluster

extern "C" long plugin_tick(const char *)
{
	std::vector<std::thread> workers(4);

	for (int i = 0; i < 4; i++)
		workers[i] = std::thread(cluster::serve, i);
	for (auto &worker : workers)
		worker.join();
	return 0;
}
