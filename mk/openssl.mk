# TLS on other libraries than the system's: docs/testing.md describes it.

OPENSSL_SERVED := 1.1.1 4
OPENSSL_ROOT := $(abspath build/conda/openssl)
# Traces are left out, since the reference is bound to the system's OpenSSL.
OPENSSL_TESTS := tls bev/closing core/newer_calls:tls dns/several_addresses:tls

.PHONY: check-openssl $(OPENSSL_SERVED:%=check-openssl-%)

check-openssl: $(OPENSSL_SERVED:%=check-openssl-%) command $(OPENSSL_ROOT)/1.0.2/ready
	@mk/install-packages.sh mk/packages-openssl.txt
	@TEST_OPENSSL=$(OPENSSL_ROOT) c-tests/run --prefix $(OUT) --slow command/tls_releases

$(OPENSSL_SERVED:%=check-openssl-%): check-openssl-%: packages libraries $(OPENSSL_ROOT)/%/ready
	@echo "OpenSSL $*"
	@CFLAGS='-isystem $(OPENSSL_ROOT)/$*/include' LDFLAGS='-L$(OPENSSL_ROOT)/$*/lib -Wl,-rpath,$(OPENSSL_ROOT)/$*/lib' \
		c-tests/run --prefix $(OUT) --backend $(BACKENDS) $(or $(ONLY),$(OPENSSL_TESTS))

$(OPENSSL_ROOT)/%/ready:
	@mk/conda.sh $(@D) openssl=$*
