package shop;

/** Java calls C, which calls Java. See bridge.c, and embedder.c for a program that starts in C. */
public class Bridge {
    static volatile long sink;

    static native long across(long x);

    static long back(long x) {
        return Work.leaf(x, 500);
    }

    static void forth() {
        sink = across(sink);
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        while (Work.goesOn()) {
            forth();
        }
    }
}
