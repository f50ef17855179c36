# Installing and packaging. docs/deployment.md describes each target.
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),/etc,$(PREFIX)/etc)
INSTALLED_PROGRAM = $(DESTDIR)$(PREFIX)/bin/wick
INSTALLED_MANUAL = $(DESTDIR)$(PREFIX)/share/man/man1/wick.1
INSTALLED_BASH = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/wick
# Debian's zsh looks for packages' files in a folder of their own.
INSTALLED_ZSH = $(DESTDIR)$(PREFIX)/share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)/_wick
INSTALLED_UNIT = $(DESTDIR)$(PREFIX)/lib/systemd/system/wick.service
INSTALLED_USER = $(DESTDIR)$(PREFIX)/lib/sysusers.d/wick.conf
INSTALLED_CONFIG = $(DESTDIR)$(SYSCONFDIR)/wick/wick.yaml
RELOCATE = sed -e 's|/usr/bin/wick|$(PREFIX)/bin/wick|g' -e 's|/etc/wick|$(SYSCONFDIR)/wick|g'
DIST = $(BUILD)/wick-$(VERSION).tar.gz

.PHONY: install uninstall deb dist manifests

# The manual is made here, by running wick, so that a cross build needs no emulator.
install: $(BUILD)/wick
	install -D -m 755 $< "$(INSTALLED_PROGRAM)"
	manual=$$(deploy/man/generate $<) && printf '%s\n' "$$manual" | \
		install -D -m 644 /dev/stdin "$(INSTALLED_MANUAL)"
	install -D -m 644 deploy/completion/wick.bash "$(INSTALLED_BASH)"
	install -D -m 644 deploy/completion/wick.zsh "$(INSTALLED_ZSH)"
	$(RELOCATE) deploy/systemd/wick.service | install -D -m 644 /dev/stdin "$(INSTALLED_UNIT)"
	install -D -m 644 deploy/systemd/sysusers.conf "$(INSTALLED_USER)"
	test -e "$(INSTALLED_CONFIG)" || install -D -m 644 deploy/wick.yaml "$(INSTALLED_CONFIG)"

# The configuration and the data stay.
uninstall:
	rm -f "$(INSTALLED_PROGRAM)" "$(INSTALLED_MANUAL)" "$(INSTALLED_BASH)" "$(INSTALLED_ZSH)" \
		"$(INSTALLED_UNIT)" "$(INSTALLED_USER)"

deb: $(BUILD)/wick
	$(QUIET)tools/packages check deb
	$(QUIET)rm -rf $(BUILD)/deb
	$(QUIET)$(MAKE) -s install DESTDIR=$(abspath $(BUILD))/deb/debian/wick PREFIX=/usr SYSCONFDIR=/etc
	$(QUIET)CC='$(CC)' deploy/debian/pack $(VERSION) $(BUILD)/deb $(BUILD)

# The same commit always gives the same bytes.
dist:
	$(QUIET)test -e .git || { echo "make dist needs a git checkout; this tree is not one" >&2; exit 1; }
	$(QUIET)git diff --quiet HEAD || echo "make dist leaves out what is not committed" >&2
	$(QUIET)mkdir -p $(BUILD) && git archive --prefix=wick-$(VERSION)/ -o $(DIST) HEAD && echo $(DIST)

manifests:
	$(QUIET)manifests=$$(deploy/kubernetes/render) && printf '%s\n' "$$manifests" >deploy/kubernetes/wick.yaml
