# libevent's libraries: one that holds everything, and stand-ins for the other names.

EVENT_SO := libevent-2.1.so.7
EVENT_ALIAS := libeventide.so.0
EVENT_PARTS := core extra pthreads openssl
EVENT_NAMES := libevent $(EVENT_PARTS:%=libevent_%)

libraries: $(EVENT_NAMES:%=$(LIB)/%-2.1.so.7) $(EVENT_NAMES:%=$(LIB)/%.so) $(EVENT_NAMES:%=$(LIB)/%.a) \
	$(EVENT_NAMES:%=$(LIB)/pkgconfig/%.pc)

$(OBJ)/event.symbols: $(OUT)/include
	@$(call declared,$</event2/*.h) >$@

$(LIB)/$(EVENT_SO): $(OBJ)/event.map $(OBJ)/unwind.o
	@$(call link_shared,event)

# The calls that make TLS bufferevents enter through a second member, which alone refers to OpenSSL.
$(LIB)/libevent.a: $(OBJ)/event-static.symbols $(OBJ)/unwind.o $(OBJ)/openssl.o
	@$(call link_static,event-static)
	@$(OBJCOPY) $(foreach kind,filter socket, \
		--redefine-sym bufferevent_openssl_$(kind)_new=eventide_openssl_$(kind)_new) $@
	@$(AR) rs $@ $(OBJ)/openssl.o

$(OBJ)/event-static.symbols: $(OBJ)/event.symbols
	@{ cat $<; echo eventide_openssl_table; } >$@

$(OBJ)/openssl.o: src/stream/layout/openssl/static.c src/stream/layout/openssl/functions.rs $(OUT)/include
	@sed -n 's/^    fn \([A-Z][A-Za-z_0-9]*\)(.*/FUNCTION(\1)/p' $(word 2,$^) >$(OBJ)/openssl-functions.h
	@$(CC) -O2 -fPIC $(WARNINGS) -I$(OUT)/include -I$(OBJ) -c -o $@ $<

# Which names libevent keeps in which of its libraries, as grep's arguments.
EVENT_IN_extra := -e '^ev\(http\|dns\|rpc\|tag\|ws\|entide_http\)_'
EVENT_IN_pthreads := -e '^evthread_use_pthreads'
EVENT_IN_openssl := -e '^bufferevent_.*ssl_'
EVENT_IN_main := -v $(EVENT_IN_pthreads) $(EVENT_IN_openssl)
EVENT_IN_core := $(EVENT_IN_main) $(EVENT_IN_extra)

# A stand-in shows the linker the names that libevent's library has, so that a program records the same sonames.
# They stand in a section that is not loaded, so their value is 0, and glibc and musl pass over such a symbol.
$(OBJ)/names-%.s: $(OBJ)/event.symbols mk/libevent.mk
	@{ echo '.section .names,"",%progbits'; \
		grep $(EVENT_IN_$*) $< | sed 's/.*/.globl &; .type &,%function; &:/'; echo '.byte 0'; } >$@
.SECONDARY: $(EVENT_PARTS:%=$(OBJ)/names-%.s)

# $(call link_stand_in,SONAME) links $@. It may be a symbolic link so far.
link_stand_in = rm -f $@ && $(CC) -shared -nostdlib -o $@ \
	-Wl,-soname,$(1),-rpath,'$$ORIGIN',-z,noexecstack,--no-as-needed $^

# Real files, because ldconfig would point a symbolic link's name back at the system's library.
$(LIB)/libevent_%-2.1.so.7: $(OBJ)/names-%.s $(LIB)/$(EVENT_SO)
	@$(call link_stand_in,$(@F))

$(LIB)/libevent_openssl-2.1.so.7: $(LIB)/libeventide-ssl.so.0

# A library of its own, because an auxiliary one is searched before the one that names it, and the program's
# own libssl has to come first.
$(LIB)/libeventide-ssl.so.0: src/stream/layout/openssl/bring.c
	@mkdir -p $(@D) && $(CC) -shared -O2 -fPIC $(WARNINGS) -o $@ $< -Wl,-soname,$(@F),-z,now,-z,relro,--as-needed \
		-Wl,--auxiliary=libssl.so.3 $(LDFLAGS) -ldl

$(EVENT_PARTS:%=$(LIB)/libevent_%.so): %.so: %-2.1.so.7
	@ln -sf $(<F) $@

# -levent must not offer the names of pthreads and openssl. This file has the main library's soname, so for a
# program that opens it with dlopen, it reaches that library under a second name.
$(LIB)/libevent.so: $(OBJ)/names-main.s $(OBJ)/$(EVENT_ALIAS) | $(LIB)/$(EVENT_ALIAS)
	@$(call link_stand_in,$(EVENT_SO))

$(LIB)/$(EVENT_ALIAS): | $(LIB)/$(EVENT_SO)
	@ln -sf $(EVENT_SO) $@

# An empty library that only lends its soname.
$(OBJ)/$(EVENT_ALIAS):
	@mkdir -p $(@D) && $(CC) -shared -nostdlib -o $@ -Wl,-soname,$(@F) -x c /dev/null

$(EVENT_PARTS:%=$(LIB)/libevent_%.a): | $(LIB)/libevent.a
	@ln -sf libevent.a $@

$(LIB)/pkgconfig/libevent.pc $(LIB)/pkgconfig/libevent_core.pc $(LIB)/pkgconfig/libevent_extra.pc: Makefile mk/libevent.mk
	@$(call pkg_config,2.1.13-stable,-l$(patsubst lib%.pc,%,$(@F)))

$(LIB)/pkgconfig/libevent_pthreads.pc: Makefile mk/libevent.mk
	@$(call pkg_config,2.1.13-stable,-levent_pthreads,'Requires: libevent')

$(LIB)/pkgconfig/libevent_openssl.pc: Makefile mk/libevent.mk
	@$(call pkg_config,2.1.13-stable,-levent_openssl,'Requires: libevent',-lssl -lcrypto)
