-module(chain).
-export([main/0]).

main() -> io:format("~s~n", [os:getpid()]), outer().
outer() -> middle(), outer().
middle() -> 1 + leaf(1000000, 0).
leaf(0, X) -> X;
leaf(N, X) -> leaf(N - 1, (X * 31 + N) band 16#ffffff).
