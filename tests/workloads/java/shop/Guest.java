package shop;

/** Churn loads copies of this class under other names, and lets each be unloaded. */
public class Guest implements Runnable {
    static long visit00000(long x) {
        return Work.leaf(x, 4);
    }

    public void run() {
        long x = 0;
        for (int i = 0; i < 40000; i++) {
            x += visit00000(i);
        }
        Chains.sink = x;
    }
}
