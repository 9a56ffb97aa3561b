#!/usr/bin/env bash
# Every language's formatter and linter. Start it with `make lint`.
set -euo pipefail
cd "$(dirname "$0")/.."
set -x

for crate in . fuzz tests/clients/rust; do
  cargo fmt --check --manifest-path "$crate/Cargo.toml"
  cargo clippy --quiet --locked --all-targets --manifest-path "$crate/Cargo.toml" --target-dir target -- -D warnings
done
cargo deny --locked check bans licenses sources
unformatted=$(gofmt -l tests/operator)
[[ -z $unformatted ]]
go vet -C tests/operator ./...
shellcheck --external-sources .ci/run scripts/*.sh deploy/helm/*.sh tests/data/guides/*.sh
actionlint .github/workflows/*.yaml
ruff check --no-cache tests/clients/python
ruff format --no-cache --check tests/clients/python
npm install --silent --no-package-lock --prefix tests/clients/node
(cd tests/clients/node && npx --no-install eslint .)
mvn --quiet --batch-mode -f tests/clients/java compile
