/* ---- Arithmetic. Each result is fixed to the bit, whatever the compiler. */

#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__) && !defined(__AVR__)
#pragma GCC optimize("fp-contract=off") /* a fused multiply and add rounds once, not twice */
#endif
#if defined(__FAST_MATH__) || (FLT_EVAL_METHOD > 0 && FLT_EVAL_METHOD < 16)
#error "this needs plain single precision: no -ffast-math, and no x87"
#endif

#ifdef __FLASH
#define TABLE const __flash /* or an AVR would copy it to its RAM */
#else
#define TABLE const
#endif

#ifndef STUDENT_PAUSES
#define student_pause() ((void)0)
#endif

typedef union { float number; uint32_t bits; } word;

static inline uint32_t bits_of(float number) { word w; w.number = number; return w.bits; }

static inline float number_of(uint32_t bits) { word w; w.bits = bits; return w.number; }

static inline float absolute(float x) { return number_of(bits_of(x) & 0x7FFFFFFF); }

static inline uint8_t is_nan(float x) { return (bits_of(x) & 0x7FFFFFFF) > 0x7F800000; }

static inline uint8_t is_finite(float x) { return (bits_of(x) & 0x7F800000) != 0x7F800000; }

static inline float to_bits(float x) { return (float)(int32_t)(bits_of(x) & 0x7FFFFF80); }

static inline float from_bits(float x) {
  const float LARGEST = 0x7F000000;
  return number_of(x > 0 ? (uint32_t)(x < LARGEST ? x : LARGEST) : 0);
}

static inline int to_index(float x, int last) { return x > 0 ? (x < last ? (int)x : last) : 0; }

/* ---- The network. No sum of 255 products of 8 and 16 bits, and a bias, can overflow 32. */

#define LARGEST_SIGNAL 32767

typedef struct { int8_t exponent; int16_t low, high; } scaling;

/* x times 2^exponent, rounded towards zero and clipped. Shifts are quicker than floats. */
static int16_t to_fixed(float x, TABLE scaling *input) {
  uint32_t bits = bits_of(x);
  uint16_t top = (uint16_t)(bits >> 16), digits = (uint16_t)(bits >> 8) | 0x8000;
  int shift = 127 + 15 - (uint8_t)(top >> 7) - input->exponent;
  int16_t size = shift < 1 ? LARGEST_SIGNAL : shift > 15 ? 0 : (int16_t)(digits >> shift);
  int16_t value = top & 0x8000 ? -size : size;
  return value < input->low ? input->low : value > input->high ? input->high : value;
}

static int32_t add_products(int32_t sum, TABLE int8_t *weights, const int16_t *signals,
                            uint8_t count) {
#if defined(__FLASH) && defined(__AVR_HAVE_MUL__)
  /* Twice as quick as the compiler's. After a signed product, the carry holds its sign. */
  uint8_t weight, part, zero = 0;
  __asm__("1: lpm %[weight], Z+\n"
          "ld %[part], X+\n mulsu %[weight], %[part]\n"
          "sbc %C[sum], %[zero]\n sbc %D[sum], %[zero]\n"
          "add %A[sum], r0\n adc %B[sum], r1\n adc %C[sum], %[zero]\n adc %D[sum], %[zero]\n"
          "ld %[part], X+\n muls %[weight], %[part]\n"
          "sbc %D[sum], %[zero]\n"
          "add %B[sum], r0\n adc %C[sum], r1\n adc %D[sum], %[zero]\n"
          "dec %[count]\n brne 1b\n"
          "clr r1\n"
          : [sum] "+&r"(sum), "+&z"(weights), "+&x"(signals), [count] "+&r"(count),
            [weight] "=&a"(weight), [part] "=&a"(part)
          : [zero] "r"(zero)
          : "memory");
#else
  while (count--) sum += (int32_t)*weights++ * *signals++;
#endif
  return sum;
}

/* Every layer but the last cuts off what is negative. */
static void layer(TABLE int8_t *weights, TABLE int32_t *biases, const int16_t *signals,
                  uint8_t inputs, int16_t *results, uint8_t outputs, uint8_t is_last) {
  for (; outputs--; weights += inputs) {
    int32_t sum = add_products(*biases++, weights, signals, inputs);
    uint32_t size = (uint32_t)(sum < 0 ? -sum : sum) >> 8;
    int16_t clipped = size > LARGEST_SIGNAL ? LARGEST_SIGNAL : (int16_t)size;
    *results++ = sum >= 0 ? clipped : is_last ? -clipped : 0;
    student_pause();
  }
}
