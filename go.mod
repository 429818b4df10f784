module github.com/gorun-gpu/gorun

go 1.25.0
