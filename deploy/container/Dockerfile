# From the top of the source: docker build -f deploy/container/Dockerfile -t localhost/wick:0.1.0 .
ARG BASE=debian:trixie-slim
FROM ${BASE} AS build
WORKDIR /src
COPY tools tools
RUN apt-get update && apt-get install -y --no-install-recommends make ca-certificates && \
    tools/packages install build
COPY . .
RUN make -j"$(nproc)" && deploy/container/make-root build/wick /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/bin
EXPOSE 7171
ENTRYPOINT ["/usr/bin/wick"]
CMD ["agent", "--user", "wick"]
