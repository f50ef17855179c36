package shop;

import java.util.concurrent.locks.LockSupport;

/** Threads that wait, contend, touch new memory, or are virtual. */
public class Threads {
    static final Object LOCK = new Object();

    static void nap() {
        LockSupport.parkNanos(2_000_000);
    }

    static void hibernate() {
        LockSupport.park();
    }

    static void contend() {
        synchronized (LOCK) {
            nap();
        }
    }

    static void touch() {
        Chains.sink += java.nio.ByteBuffer.allocateDirect(1 << 20).capacity();
        nap();
    }

    static void neverParks() {
        Chains.sink = Work.leaf(1, 1000);
    }

    static void parksFarDown(int depth) {
        if (depth > 0) {
            parksFarDown(depth - 1);
            return;
        }
        Thread.yield();
        Chains.sink = Work.leaf(1, 100_000);
    }

    static Runnable repeat(Runnable task) {
        return () -> {
            while (Work.goesOn()) {
                task.run();
            }
        };
    }

    static void startVirtual(Runnable task) throws Exception {
        Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, repeat(task));
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("virtual")) {
            startVirtual(Threads::neverParks);
            startVirtual(() -> parksFarDown(400));
            repeat(Threads::nap).run();
            return;
        }
        Thread idle = new Thread(repeat(Threads::hibernate));
        idle.setDaemon(true);
        idle.start();
        new Thread(repeat(Threads::contend)).start();
        new Thread(repeat(Threads::contend)).start();
        new Thread(repeat(Threads::touch)).start();
    }
}
