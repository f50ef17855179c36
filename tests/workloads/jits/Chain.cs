using System.Runtime.CompilerServices;

static class Chain {
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Leaf(int x) {
        for (int i = 0; i < 100000; i++) x = (x * 31 + i) & 0xffffff;
        return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Middle(int x) => Leaf(x) + 1;

    static void Main() {
        System.Console.WriteLine(System.Environment.ProcessId);
        for (;;) Middle(1);
    }
}
