package shop;

import java.util.Arrays;
import java.util.zip.CRC32;

/** Spends its time where frames are built and removed, and in HotSpot's stubs. */
public class Edges {
    static volatile long sink;

    interface Shape {
        long sides(long a, long b, long c, long d, long e, long f, long g, long h, long i);
    }

    abstract static class Figure implements Shape {
        abstract long corners(long x);

        public long sides(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
            return corners(a + i);
        }
    }

    static class Line extends Figure {
        long corners(long x) {
            return x + 2;
        }
    }

    static class Triangle extends Figure {
        long corners(long x) {
            return x + 3;
        }
    }

    static class Square extends Figure {
        synchronized long corners(long x) {
            return x + 4;
        }
    }

    static final Shape[] SHAPES = {new Line(), new Triangle(), new Square()};
    static final int CHECKSUMS = Integer.getInteger("checksums", 20);
    static final byte[] BYTES = new byte[4096];
    static Object[] objects = new Object[256];

    static void dispatch() {
        long sum = 0;
        for (int i = 0; i < 3000; i++) {
            sum += SHAPES[i % 3].sides(i, 1, 2, 3, 4, 5, 6, 7, sum);
        }
        sink = sum;
    }

    static void copy() {
        for (int i = 0; i < 100; i++) {
            System.arraycopy(BYTES, i % 7, BYTES, 2048, 2000 - i);
        }
    }

    static void checksum() {
        CRC32 crc = new CRC32();
        for (int i = 0; i < CHECKSUMS; i++) {
            crc.update(BYTES, 0, BYTES.length - i);
        }
        sink = crc.getValue();
    }

    static void allocate() {
        for (int i = 0; i < 10; i++) {
            objects = Arrays.copyOf(objects, 256);
            objects[i] = new long[i + 1][i + 1][2];
        }
    }

    static void fail(int depth) {
        if (depth == 0) {
            throw new IllegalStateException();
        }
        fail(depth - 1);
    }

    static void recover() {
        try {
            fail(3);
        } catch (IllegalStateException expected) {
            sink++;
        }
    }

    public static void main(String[] arguments) {
        while (Work.goesOn()) {
            dispatch();
            copy();
            checksum();
            allocate();
            recover();
        }
    }
}
