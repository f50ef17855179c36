package shop;

/** What the workloads share. */
public class Work {
    private static final long WARM_UP_NS = Long.getLong("warmUpMs", 500) * 1_000_000;
    private static final long LIFE_NS = Long.getLong("lifeMs", 300_000) * 1_000_000;
    private static final long START = System.nanoTime();
    private static boolean isWarm;

    /** Prints a line once the warm-up is over, and ends a workload that nobody has stopped. */
    static boolean goesOn() {
        long age = System.nanoTime() - START;
        if (!isWarm && age > WARM_UP_NS) {
            isWarm = true;
            System.out.println("ready");
        }
        return age < LIFE_NS;
    }

    /** Too long for any compiler to inline, with no flag to say so. */
    public static long leaf(long x, int rounds) {
        for (int i = 0; i < rounds; i++) {
            x = (x ^ x >>> 7) * 1000003L + (x << 3 ^ x >>> 30) - (x >>> 20 & x << 1);
            x = (x ^ x >>> 8) * 1000005L + (x << 4 ^ x >>> 31) - (x >>> 21 & x << 2);
            x = (x ^ x >>> 9) * 1000007L + (x << 5 ^ x >>> 32) - (x >>> 22 & x << 3);
            x = (x ^ x >>> 10) * 1000009L + (x << 6 ^ x >>> 33) - (x >>> 23 & x << 4);
            x = (x ^ x >>> 11) * 1000011L + (x << 7 ^ x >>> 34) - (x >>> 24 & x << 5);
            x = (x ^ x >>> 12) * 1000013L + (x << 8 ^ x >>> 35) - (x >>> 25 & x << 6);
            x = (x ^ x >>> 13) * 1000015L + (x << 9 ^ x >>> 36) - (x >>> 26 & x << 7);
            x = (x ^ x >>> 14) * 1000017L + (x << 10 ^ x >>> 37) - (x >>> 27 & x << 8);
            x = (x ^ x >>> 15) * 1000019L + (x << 11 ^ x >>> 38) - (x >>> 28 & x << 9);
            x = (x ^ x >>> 16) * 1000021L + (x << 12 ^ x >>> 39) - (x >>> 29 & x << 10);
            x = (x ^ x >>> 17) * 1000023L + (x << 13 ^ x >>> 40) - (x >>> 30 & x << 11);
            x = (x ^ x >>> 18) * 1000025L + (x << 14 ^ x >>> 41) - (x >>> 31 & x << 12);
            x = (x ^ x >>> 19) * 1000027L + (x << 15 ^ x >>> 42) - (x >>> 32 & x << 13);
        }
        return x;
    }
}
