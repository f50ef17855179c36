package shop;

/** Known call chains. The tests find each call's line by the comment after it. */
public class Chains {
    public static volatile long sink;

    static long outer(long x) {
        return middle(x) + 1; // calls middle
    }

    static long middle(long x) {
        return Shelf.inner(x ^ 5) + 2; // calls inner
    }

    static class Shelf {
        static long inner(long x) {
            return Work.leaf(x + 3, 300) + 3; // calls leaf
        }
    }

    static long descend(int depth, long x) {
        if (depth == 1) {
            return Work.leaf(x, 20000);
        }
        return descend(depth - 1, x + 1) + 1;
    }

    static void chain() {
        for (int i = 0; i < 100; i++) {
            sink = outer(i); // calls outer
        }
    }

    public static void main(String[] arguments) {
        int depth = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 0;
        while (Work.goesOn()) {
            if (depth > 0) {
                sink = descend(depth, sink);
            } else {
                chain(); // calls chain
            }
        }
    }
}
