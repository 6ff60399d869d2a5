# Both papers' experiments, on any log. Copy this file and change it as you like:
#
#     make -f experiments.mk -j 2 LOGS='/var/log/apache2/access.log*'
#
# timeclust writes each file whole or not at all, so an interrupted or parallel make is safe.

TIMECLUST ?= timeclust
LOGS ?= $(wildcard sample_logs/access.log*)
OUT ?= experiments
# What Table IV calls the log.
NAME ?= events

# The first paper's NASA data had this shape, and these are its settings.
SHAPE ?= --top-users 456 --top-pages 70
SETTINGS ?= --init random --restarts 5
SEEDS ?= 0,1,2,3,4
MODEL ?= --users 1000 --pages 100 --frames 10
ALGORITHMS := page-tune-time,time-tune-page,binding
ALPHAS ?= 0.3,0.5,0.7
# The second paper clustered five times, every six days. A log of under 30 days gets shorter windows,
# unless this is a length in days or hours.
WINDOW ?=
WINDOW_K ?= 6

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all first-paper second-paper always

all: first-paper second-paper

SWEEPS := figures-3a-4a figures-3b-4b figure-9

first-paper: $(addprefix $(OUT)/,$(SWEEPS:=.tsv) $(SWEEPS:=.png) figure-5.png figure-6.png figure-7.png figure-8.png \
	table-4.tsv table-4.txt table-4.png table-4-by-k.png)

second-paper: $(addprefix $(OUT)/,table-1.tsv one-user.png one-user.txt distances.tsv metaclusters.tsv paths.png \
	outliers.tsv report.html)

# Rewritten only when a variable changes, so that other logs or settings remake what depends on them.
$(OUT)/variables: always
	@mkdir -p $(OUT)
	@echo '$(LOGS) $(NAME) $(SHAPE) $(SETTINGS) $(SEEDS) $(MODEL) $(ALPHAS) $(WINDOW) $(WINDOW_K)' > $@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(SWEEPS:%=$(OUT)/%.png): %.png: %.tsv
	$(TIMECLUST) plot sweep $< -o $@

# The first paper, on its synthetic model.

SIGMAS := $(foreach sigma,0.5 0.75 1 1.25 1.5,$(OUT)/sigma-$(sigma).npz)
KS := $(foreach k,4 6 8,$(OUT)/k-$(k).npz)

$(OUT)/sigma-%.npz $(OUT)/sigma-%.labels.tsv: $(OUT)/variables
	$(TIMECLUST) synth paper $(MODEL) -k 4 --sigma $* -o $(OUT)/sigma-$*.npz

$(OUT)/k-%.npz $(OUT)/k-%.labels.tsv: $(OUT)/variables
	$(TIMECLUST) synth paper $(MODEL) -k $* -o $(OUT)/k-$*.npz

$(OUT)/figures-3a-4a.tsv: $(SIGMAS) $(SIGMAS:.npz=.labels.tsv)
$(OUT)/figures-3b-4b.tsv: $(KS) $(KS:.npz=.labels.tsv)
$(OUT)/figures-3a-4a.tsv $(OUT)/figures-3b-4b.tsv:
	$(TIMECLUST) sweep $(filter %.npz,$^) $(addprefix --labels ,$(filter %.tsv,$^)) --algorithm $(ALGORITHMS) \
		--alpha $(ALPHAS) -o $@

$(OUT)/small.npz: | $(OUT)/variables
	$(TIMECLUST) synth paper --users 300 --pages 10 -k 4 -o $@

$(OUT)/small-binding.npz: $(OUT)/small.npz
	$(TIMECLUST) cluster $< --algorithm binding -k 4 -o $@

$(OUT)/figure-5.png: $(OUT)/small-binding.npz
	$(TIMECLUST) plot andrews $< -o $@

$(OUT)/figure-6.png: $(OUT)/small-binding.npz
	$(TIMECLUST) plot andrews-time $< -o $@

# The first paper, on the log.

$(OUT)/$(NAME).npz: $(wildcard $(LOGS)) $(OUT)/variables
	$(TIMECLUST) parse $(LOGS) -o $@

# A pattern, since that is how any make is told that one command writes two files.
$(OUT)/table-%.tsv $(OUT)/table-%.txt: $(OUT)/$(NAME).npz
	$(TIMECLUST) sweep $< $(SHAPE) $(SETTINGS) --seed $(SEEDS) --frame 1d --algorithm $(ALGORITHMS) -k 4,8,12,16,20 \
		--alpha $(ALPHAS) -o $(OUT)/table-$*.tsv --table $(OUT)/table-$*.txt

$(OUT)/table-4.png: $(OUT)/table-4.tsv
	$(TIMECLUST) plot table $< -o $@

$(OUT)/table-4-by-k.png: $(OUT)/table-4.tsv
	$(TIMECLUST) plot sweep $< -o $@

$(OUT)/figure-9.tsv: $(OUT)/$(NAME).npz
	$(TIMECLUST) sweep $< $(SHAPE) --seed $(SEEDS) --frame parts:1,parts:2,parts:3,parts:6,parts:30 \
		--algorithm binding -k 4,8,12 -o $@

$(OUT)/days.npz: $(OUT)/$(NAME).npz
	$(TIMECLUST) summarize $< $(SHAPE) --frame 1d --window none -o $@

$(OUT)/page-tune-time.npz $(OUT)/time-tune-page.npz: $(OUT)/%.npz: $(OUT)/days.npz
	$(TIMECLUST) cluster $< $(SETTINGS) --algorithm $* -k 8 -o $@

$(OUT)/figure-7.png: $(OUT)/page-tune-time.npz
	$(TIMECLUST) plot move $< -o $@

$(OUT)/figure-8.png: $(OUT)/time-tune-page.npz
	$(TIMECLUST) plot move $< -o $@

# The second paper, which had 670 users.

# The names of the log's windows of some length. Each is the date, or the hour, at which it starts.
windows_of = $(TIMECLUST) summarize $< --top-users 670 --window $(1) -q | $(TIMECLUST) export counts | \
	sed 1d | cut -f 3 | sort -u

# The options that leave five windows: the latest, less the one in which the log breaks off if there is one to spare.
$(OUT)/five-windows: $(OUT)/$(NAME).npz
	window='$(WINDOW)'; [ -n "$$window" ] || window=$$($(call windows_of,1d) | \
		awk 'END { print (NR >= 30 ? "6d" : NR >= 5 ? int(NR / 5) "d" : 3 * NR "h") }'); \
	$(call windows_of,$$window) | awk -v window=$$window '{ start[NR] = $$0 } \
		END { print "--window", window, (NR > 5 ? "--since " start[NR - 5] " --until " start[NR] : ""); exit !NR }' > $@

$(OUT)/windows.npz: $(OUT)/$(NAME).npz $(OUT)/five-windows
	$(TIMECLUST) summarize $< --top-users 670 $$(cat $(OUT)/five-windows) -o $@

$(OUT)/states.npz: $(OUT)/windows.npz
	$(TIMECLUST) cluster $< --algorithm pages --window-algorithm pages --scale counts --states per-window \
		 --window-k $(WINDOW_K) -o $@

$(OUT)/paths.npz: $(OUT)/states.npz
	$(TIMECLUST) metacluster $< --distance edit --min-windows 1 -o $@

$(OUT)/table-1.tsv: $(OUT)/states.npz
	$(TIMECLUST) export windows $< -o $@

$(OUT)/distances.tsv $(OUT)/metaclusters.tsv $(OUT)/outliers.tsv $(OUT)/movement.tsv: $(OUT)/%.tsv: $(OUT)/paths.npz
	$(TIMECLUST) export $* $< -o $@

# Its Figure 3. Both show the user who ranged over the most states.
$(OUT)/one-user.png: $(OUT)/paths.npz
	$(TIMECLUST) plot user $< -o $@

$(OUT)/one-user.txt: $(OUT)/paths.npz $(OUT)/movement.tsv
	$(TIMECLUST) report $< -o $@ \
		--user "$$(awk -F '\t' 'NR > 1 && $$4 > most { most = $$4; user = $$1 } END { print user }' $(OUT)/movement.tsv)"

$(OUT)/paths.png: $(OUT)/paths.npz
	$(TIMECLUST) plot paths $< -o $@

$(OUT)/report.html: $(OUT)/paths.npz
	$(TIMECLUST) report $< -o $@
