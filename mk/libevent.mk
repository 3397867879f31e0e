# libevent's libraries: one that holds everything, and an empty one for each of the other sonames.

EVENT_SO := libevent-2.1.so.7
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

$(OBJ)/openssl.o: src/stream/layout/openssl/static.c src/stream/layout/openssl/table.rs $(OUT)/include
	@sed -n 's/^    fn \([A-Z][A-Za-z_0-9]*\)(.*/FUNCTION(\1)/p' $(word 2,$^) >$(OBJ)/openssl-functions.h
	@$(CC) -O2 -fPIC $(WARNINGS) -I$(OUT)/include -I$(OBJ) -c -o $@ $<

# Real files, because ldconfig would point a symbolic link's name back at the system's library.
$(LIB)/libevent_%-2.1.so.7: $(LIB)/$(EVENT_SO) $(OBJ)/libssl.so.3
	@$(CC) -shared -nostdlib -o $@ -Wl,-soname,$(@F),-rpath,'$$ORIGIN',-z,noexecstack,--no-as-needed $< \
		$(if $(filter openssl,$*),$(OBJ)/libssl.so.3)

# An empty library that only lends its soname, so that building needs no OpenSSL.
$(OBJ)/libssl.so.3:
	@mkdir -p $(@D) && $(CC) -shared -nostdlib -o $@ -Wl,-soname,$(@F) -x c /dev/null

$(EVENT_NAMES:%=$(LIB)/%.so): | $(LIB)/$(EVENT_SO)
	@ln -sf $(EVENT_SO) $@

$(EVENT_PARTS:%=$(LIB)/libevent_%.a): | $(LIB)/libevent.a
	@ln -sf libevent.a $@

$(LIB)/pkgconfig/libevent.pc $(LIB)/pkgconfig/libevent_core.pc $(LIB)/pkgconfig/libevent_extra.pc: Makefile
	@$(call pkg_config,2.1.12-stable,-l$(patsubst lib%.pc,%,$(@F)))

$(LIB)/pkgconfig/libevent_pthreads.pc: Makefile
	@$(call pkg_config,2.1.12-stable,-levent_pthreads,'Requires: libevent')

$(LIB)/pkgconfig/libevent_openssl.pc: Makefile
	@$(call pkg_config,2.1.12-stable,-levent_openssl,'Requires: libevent' 'Libs.private: -lssl -lcrypto')
