// Shares its inline functions with a copy of itself, compiled with another -DENTRY.
#include <vector>

namespace geometry
{
template <typename Number> struct Square {
	Number side;

	__attribute__((noinline)) Number area(Number scale) const
	{
		return side * side * scale;
	}
};
} // namespace geometry

namespace
{
template <typename Visit> __attribute__((noinline)) void each(int count, Visit visit)
{
	for (int i = 0; i < count; i++)
		visit(i);
}
} // namespace

int ENTRY(int count, char ** /*unused*/)
{
	std::vector<int> areas;
	each(count, [&](int side) { areas.push_back(geometry::Square<int>{ side }.area(count)); });
	return static_cast<int>(areas.size());
}
