FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# The version comes from .git, unless it is given.
ARG VERSION
RUN go build -ldflags "-s -w -X main.release=$VERSION" -o /rsscloud ./cmd/rsscloud

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /rsscloud /usr/bin/
RUN install -d -o 5337 -g 5337 -m 700 /data
USER 5337:5337
WORKDIR /data
VOLUME /data
ENV RSSCLOUD_LISTEN=:5337
EXPOSE 5337
ENTRYPOINT ["rsscloud"]
CMD ["serve"]
